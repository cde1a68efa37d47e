// sites CALLS: makes that many copies from 1,000 sites, then prints its peak memory in KiB.
#include <cuda.h>

#include <fstream>
#include <iostream>
#include <string>
#include <utility>

template <int site>
[[gnu::noinline]] int copy() {
  int value = site;
  return cuMemcpyDtoHAsync(&value, 512, sizeof value, nullptr) + value;
}

template <int... site>
void copy_from_each(std::integer_sequence<int, site...> /*sites*/) {
  for (auto* function : {copy<site>...}) function();
}

int main(int /*count*/, char** arguments) {
  cuInit(0);
  for (long left = std::stol(arguments[1]); left > 0; left -= 1000) {
    copy_from_each(std::make_integer_sequence<int, 1000>());
  }
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "VmHWM:") {
  }
  status >> word;
  std::cout << word << '\n';
}
