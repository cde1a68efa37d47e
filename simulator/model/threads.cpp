#include "model/threads.h"

#include <pthread.h>

#include "model/handles.h"

namespace cudasim {

// A thread_local would be destroyed before the exit handlers that still need its context.
Thread& this_thread() {
  static const pthread_key_t key = [] {
    pthread_key_t created = 0;
    const auto destroy = [](void* thread) { delete static_cast<Thread*>(thread); };
    require(pthread_key_create(&created, destroy) == 0, CUDA_ERROR_OPERATING_SYSTEM);
    return created;
  }();

  auto* thread = static_cast<Thread*>(pthread_getspecific(key));
  if (thread == nullptr) {
    thread = new Thread;
    thread->id = next_id();
    pthread_setspecific(key, thread);
  }
  return *thread;
}

}  // namespace cudasim
