// Deferral at a shared runtime's own functions, as it cannot be deferred from beneath.
#pragma once

namespace guard::hooks {

struct Runtime {
  int major_version;  // 0 if the caller was linked to none in particular
  int (*count_devices)(int*);
};

// Each is false if the real function has to answer.
bool answer_device_count(const Runtime& runtime, int* count);
bool answer_get_device(const Runtime& runtime, int* device);
bool answer_set_device(const Runtime& runtime, int device);

}  // namespace guard::hooks
