#include "policies/devices.hpp"

#include <climits>

#include "policies/words.hpp"

namespace guard {
namespace {

// The innermost launcher comes first: if srun started torchrun, torchrun's rank is the right one.
constexpr Words local_rank_variables = {"LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_RANK",
                                        "MPI_LOCALRANKID", "MV2_COMM_WORLD_LOCAL_RANK",
                                        "SLURM_LOCALID"};

constexpr Words device_words = {"all", "local_rank", "inherited"};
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
                         "begin each worker with os.environ[\"LOCAL_RANK\"] = str(rank), start it "
                         "with torchrun, mpirun or srun, or list the devices"};
  return allowed;
}

// Strips a UUID's prefix, because the driver and NVML give one MIG instance different prefixes.
std::string bare_uuid(std::string_view text) {
  const std::string folded = fold(text);
  return matches_any_glob({"gpu_*", "mig_*"}, folded) ? folded.substr(4) : folded;
}

// PyTorch prints a UUID with no prefix. That form needs eight digits, or it could be a plain word.
bool is_start_of_uuid(std::string_view text) {
  const std::string bare = bare_uuid(text);
  return bare.size() >= (bare.size() == text.size() ? 8 : 1) &&
         bare.find_first_not_of("0123456789abcdef_") == std::string::npos;
}

bool names_card(std::string_view start, std::string_view uuid) {
  return is_start_of_uuid(start) && bare_uuid(uuid).starts_with(bare_uuid(start));
}

// Splits CUDA_VISIBLE_DEVICES. Like the driver, it stops at the first item that is not valid.
std::vector<std::string_view> visible_items(std::string_view variable) {
  std::vector<std::string_view> items;
  for (const std::string_view part : split(variable, ',')) {
    const std::string_view item = trim(part);
    if (!index_in(item) && !matches_any_glob({"gpu_*", "mig_*"}, fold(item))) break;
    items.push_back(item);
  }
  return items;
}

// Returns whether an `item` of the inherited list names `device`, or nothing if unknown. Numbers
// are compared with numbers where possible, as NVML and the driver may number cards differently.
std::optional<bool> is_same_card(std::string_view item, int device, const Cards& cards) {
  const auto own_items = visible_items(cards.variable ? *cards.variable : std::string_view());
  const std::string own =
      device < std::ssize(own_items) ? std::string(own_items[device]) : std::to_string(device);
  const auto index = index_in(item);
  if (!index) return item == own || names_card(item, cards.uuids[device]);
  if (index_in(own)) return index == index_in(own);
  const std::vector<std::string> machines = cards.machines_uuids();
  if (machines.empty()) return std::nullopt;
  return *index < std::ssize(machines) && names_card(machines[*index], cards.uuids[device]);
}

AllowedDevices by_inheritance(const Cards& cards) {
  AllowedDevices allowed;
  allowed.source = "the job started with CUDA_VISIBLE_DEVICES=" + cards.inherited;
  const auto items = visible_items(cards.inherited);
  for (int device = 0; device < std::ssize(cards.uuids); ++device) {
    bool is_known = cards.inherited == "all";
    bool is_unsure = false;
    for (const std::string_view item : items) {
      const auto is_same = is_same_card(item, device, cards);
      is_known |= is_same == true;
      is_unsure |= !is_same;
    }
    if (is_known || is_unsure) allowed.devices.push_back(device);
    if (is_unsure && !is_known) {
      allowed.warning = "GUARD_DEVICES=inherited allows " + cards.uuids[device] +
                        " unchecked, because NVML cannot give its number, and " + allowed.source;
    }
  }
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

std::optional<int> number_on_host(int device, std::optional<std::string_view> variable) {
  if (!variable) return device;
  const auto items = visible_items(*variable);
  return device < std::ssize(items) ? index_in(items[device]) : std::nullopt;
}

std::optional<ParseError> read_devices(std::string_view text, DeviceChoice& choice) {
  if (matches_any_glob(device_words, fold(text))) {
    choice = {{}, fold(text) == "local_rank", fold(text) == "inherited"};
    return {};
  }
  DeviceChoice read;
  for (const std::string_view item : split(text, ',')) {
    if (const auto index = index_in(trim(item))) {
      read.listed.push_back(*index);
    } else if (is_start_of_uuid(trim(item))) {
      read.uuids.emplace_back(trim(item));
    } else if (!trim(item).empty()) {
      const std::string_view likely = closest(device_words, text);
      return ParseError{std::string(trim(item)) + " is not a device's number or UUID",
                        likely.empty() ? "write all, local_rank, inherited, or a list such as 0,2"
                                       : "write " + std::string(likely)};
    }
  }
  if (read.is_all()) return ParseError{"it names no device", "for none, set GUARD_CPU_ONLY=1"};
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

// A process that sees none of the listed cards has switched to another job's, and gets no device.
AllowedDevices allowed_cards(const DeviceChoice& choice, const Cards& cards) {
  if (choice.inherited) return by_inheritance(cards);
  AllowedDevices allowed;
  allowed.devices = choice.listed;
  for (const std::string& start : choice.uuids) {
    const size_t before = allowed.devices.size();
    for (int device = 0; device < std::ssize(cards.uuids); ++device) {
      if (names_card(start, cards.uuids[device])) allowed.devices.push_back(device);
    }
    if (allowed.devices.size() > before + 1) {
      allowed.parse_error = {start + " names several devices", "write more of the UUID"};
    }
  }
  if (allowed.devices.empty()) allowed.source = "this process sees none of those devices";
  return allowed;
}

std::string setting_that_admits(int device, const AllowedDevices& allowed, bool opens_every_card,
                                std::optional<std::string_view> variable) {
  const auto items = visible_items(variable.value_or(""));
  std::vector<int> devices = allowed.devices;
  if (!opens_every_card) devices.push_back(device);
  std::ranges::sort(devices);
  std::string list;
  for (const int each : devices) {
    const bool is_renamed = opens_every_card && each < std::ssize(items);
    list.append(list.empty() ? "" : ",")
        .append(is_renamed ? std::string(items[each]) : std::to_string(each));
  }
  if (!opens_every_card) return "GUARD_DEVICES=" + list + " lets it run unchanged";
  return "it opens every card that it sees, so set CUDA_VISIBLE_DEVICES=" + list + " instead";
}

bool runtime_chooses_device(const Stack& stack) {
  const auto has = [&](Words names) {
    return std::ranges::any_of(
        stack.native, [&](const Frame& frame) { return matches_any_glob(names, frame.function); });
  };
  return has({"cuda[A-Z]*", "__cuda[A-Z]*"}) && !has({"cudaSetDevice", "cudaInitDevice"});
}

}  // namespace guard
