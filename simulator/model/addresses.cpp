#include "model/addresses.h"

#include "model/free_ranges.h"
#include "model/handles.h"

namespace cudasim {
namespace {

struct FreeAddresses : FreeRanges {
  FreeAddresses() : FreeRanges(kFirstDeviceAddress, kDeviceAddressCount) {}
};

}  // namespace

AddressRange::AddressRange(size_t bytes, size_t alignment) : size_(round_up(bytes, kAlignment)) {
  start_ = the<FreeAddresses>().take(size_, alignment);
}

AddressRange::~AddressRange() { the<FreeAddresses>().give_back(start_, size_); }

}  // namespace cudasim
