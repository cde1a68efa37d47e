#include "policies/devices.hpp"

#include <algorithm>
#include <climits>

#include "policies/words.hpp"

namespace guard {
namespace {

// Innermost launcher first: srun may have started torchrun, whose rank is then the right one.
constexpr Words local_rank_variables = {"LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_RANK",
                                        "MPI_LOCALRANKID", "MV2_COMM_WORLD_LOCAL_RANK",
                                        "SLURM_LOCALID"};

constexpr Words device_words = {"all", "local_rank"};
constexpr int invalid = -1;

std::optional<int> index_in(std::string_view text) {
  uint64_t index = 0;
  if (read_whole_number(text, index) || index > INT_MAX) return std::nullopt;
  return static_cast<int>(index);
}

std::optional<int> index_of_device(std::string_view item, const std::vector<std::string>& uuids) {
  if (const auto index = index_in(item)) return *index < std::ssize(uuids) ? *index : invalid;
  if (item.empty() || item == "-1") return invalid;
  if (!item.starts_with("GPU-")) {
    // The driver reads `1x` as 1, and has its own rules for `MIG-` and for letter case.
    const bool is_plain_word = std::isalpha(static_cast<unsigned char>(item[0])) != 0;
    return is_plain_word && !matches_any_glob({"gpu*", "mig*"}, fold(item)) ? std::optional(invalid)
                                                                            : std::nullopt;
  }
  const auto named = [item](const std::string& uuid) { return fold(uuid).starts_with(fold(item)); };
  const auto found = std::find_if(uuids.begin(), uuids.end(), named);
  if (found == uuids.end()) return invalid;
  const bool is_sure = found->starts_with(item) && std::none_of(found + 1, uuids.end(), named);
  return is_sure ? std::optional<int>(found - uuids.begin()) : std::nullopt;
}

std::string seen(int visible) {
  return "this process sees " + std::to_string(visible) + (visible == 1 ? " device" : " devices");
}

AllowedDevices by_local_rank(int visible, const Lookup& environment) {
  AllowedDevices allowed;
  for (const std::string_view name : local_rank_variables) {
    const std::string_view text = trim(environment(name).value_or(""));
    if (text.empty()) continue;
    allowed.source = std::string(name) + "=" + std::string(text);
    const auto rank = index_in(text);
    if (!rank) {
      allowed.parse_error = {allowed.source + " is not a rank", "unset it, or list the devices"};
      return allowed;
    }
    allowed.devices = {*rank % visible};
    if (*rank >= visible) {
      allowed.warning = allowed.source + ", but " + seen(visible) +
                        ", so GUARD_DEVICES allows device " + std::to_string(*rank % visible);
    }
    return allowed;
  }
  allowed.parse_error = {"no launcher has set " + alternatives(local_rank_variables),
                         "start it with torchrun, mpirun or srun, or list the devices"};
  return allowed;
}

}  // namespace

std::optional<int> count_visible(std::optional<std::string_view> variable,
                                 const std::vector<std::string>& uuids) {
  if (!variable) return static_cast<int>(uuids.size());
  std::vector<int> indices;
  const bool by_uuid = trim(*variable).starts_with("GPU-");
  for (std::string_view rest = *variable; !rest.empty();) {
    const size_t end = std::min(rest.find(','), rest.size());
    const std::string_view item = trim(rest.substr(0, end));
    rest.remove_prefix(std::min(end + 1, rest.size()));
    const auto index = index_of_device(item, uuids);
    if (index == invalid) break;
    // NVML and the driver may number the GPUs differently, so the two forms cannot be compared.
    if (!index || item.starts_with("GPU-") != by_uuid) return std::nullopt;
    if (std::find(indices.begin(), indices.end(), *index) != indices.end()) return std::nullopt;
    indices.push_back(*index);
  }
  return static_cast<int>(indices.size());
}

std::optional<ParseError> read_devices(std::string_view text, DeviceChoice& choice) {
  if (matches_any_glob(device_words, fold(text))) {
    choice = {{}, fold(text) != "all"};
    return {};
  }
  DeviceChoice read;
  for (const std::string_view item : split(text, ',')) {
    if (const auto index = index_in(trim(item))) {
      read.listed.push_back(*index);
    } else if (!trim(item).empty()) {
      const std::string_view likely = closest(device_words, text);
      return ParseError{std::string(trim(item)) + " is not a device's number",
                        likely.empty() ? "write all, local_rank, or a list such as 0,2"
                                       : "write " + std::string(likely)};
    }
  }
  if (read.listed.empty())
    return ParseError{"it names no device", "for none, set GUARD_CPU_ONLY=1"};
  choice = read;
  return {};
}

AllowedDevices allowed_devices(const DeviceChoice& choice, int visible, const Lookup& environment) {
  if (choice.by_local_rank && visible > 1) return by_local_rank(visible, environment);
  AllowedDevices allowed;
  allowed.devices = choice.by_local_rank ? std::vector{0} : choice.listed;
  if (std::erase_if(allowed.devices, [visible](int device) { return device >= visible; }) > 0) {
    const std::string fix = "number them from 0, after CUDA_VISIBLE_DEVICES has chosen";
    if (allowed.devices.empty())
      allowed.parse_error = {"it names no device, as " + seen(visible), fix};
    allowed.warning = "GUARD_DEVICES names a device that is not there, as " + seen(visible);
  }
  return allowed;
}

bool runtime_chooses_device(const Stack& stack) {
  const auto has = [&](Words names) {
    return std::ranges::any_of(
        stack.native, [&](const Frame& frame) { return matches_any_glob(names, frame.function); });
  };
  return has({"cuda[A-Z]*", "__cuda[A-Z]*"}) && !has({"cudaSetDevice", "cudaInitDevice"});
}

}  // namespace guard
