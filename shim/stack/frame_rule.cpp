// The formats are DWARF 5, section 6.4, and the Linux Standard Base's "Exception Frames".
#include "shim/stack/frame_rule.hpp"

#include <array>
#include <cstring>
#include <optional>
#include <string_view>

#include "shim/interpose/arch/facts.hpp"

namespace guard {

struct EntryBases {
  void* text;
  void* data;
  uintptr_t function;
};

// The C++ runtime's search for the entry that describes an address.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" const uint8_t* _Unwind_Find_FDE(uintptr_t address, EntryBases* bases);

namespace {

using Form = FrameRule::Form;

struct Reader {
  const uint8_t* at;
  const uint8_t* end;

  template <typename Number>
  Number fixed() {
    Number number;
    std::memcpy(&number, at, sizeof number);
    at += sizeof number;
    return number;
  }

  int64_t leb128(bool is_signed = false) {
    uint64_t number = 0;
    for (unsigned shift = 0; shift < 63; shift += 7) {
      const uint8_t byte = *at++;
      number |= uint64_t{byte & 0x7fU} << shift;
      if (byte >= 0x80) continue;
      if (is_signed && byte >= 0x40) number |= ~uint64_t{0} << (shift + 7);
      break;
    }
    return static_cast<int64_t>(number);
  }

  void skip_block() {
    const int64_t size = leb128();
    at += size;
  }

  void skip_pointer(uint8_t encoding) {
    switch (encoding & 7) {
      case 1: leb128(); break;
      case 2: at += 2; break;
      case 3: at += 4; break;
      default: at += 8;
    }
  }
};

Reader open_entry(const uint8_t* entry) {
  Reader reader{entry, nullptr};
  const auto length = reader.fixed<uint32_t>();
  return {reader.at, reader.at + length};
}

// What several entries have in common.
struct Common {
  int64_t code_unit = 0;
  int64_t data_unit = 0;
  int64_t return_register = 0;
  uint8_t pointer_encoding = 0;
  Reader program{};
};

std::optional<Common> read_common(const uint8_t* entry) {
  Reader reader = open_entry(entry);
  reader.fixed<uint32_t>();
  const auto version = reader.fixed<uint8_t>();
  const std::string_view extras = reinterpret_cast<const char*>(reader.at);
  if (version > 3 || !extras.starts_with('z')) return std::nullopt;
  reader.at += extras.size() + 1;
  Common common;
  common.code_unit = reader.leb128();
  common.data_unit = reader.leb128(true);
  common.return_register = version == 1 ? reader.fixed<uint8_t>() : reader.leb128();
  common.program = reader;
  common.program.skip_block();
  reader.leb128();
  for (const char extra : extras.substr(1)) {
    switch (extra) {
      case 'R': common.pointer_encoding = reader.fixed<uint8_t>(); break;
      case 'P': reader.skip_pointer(reader.fixed<uint8_t>()); break;
      case 'L': reader.fixed<uint8_t>(); break;
      case 'B': break;
      default: return std::nullopt;
    }
  }
  return common;
}

// Runs an entry's instructions, keeping only the three columns that a walk needs.
class Table {
 public:
  Table(const Common& common, uint64_t wanted) : common_(common), wanted_(wanted) {}

  // False at an instruction that we do not know.
  bool run(Reader program) {
    while (program.at < program.end && location_ <= wanted_) {
      if (!step(program)) return false;
    }
    return true;
  }

  void keep_as_initial() { initial_ = row_; }

  [[nodiscard]] FrameRule rule() const {
    const auto [return_address, frame_pointer] = row_.saved;
    if (return_address == undefined) return {Form::outermost};
    const bool is_by_stack = row_.base == arch::stack_pointer_register;
    const bool is_simple = (is_by_stack || row_.base == arch::frame_pointer_register) &&
                           row_.size >= 0 && row_.size <= INT32_MAX && return_address < 0 &&
                           frame_pointer <= 0;
    if (!is_simple) return {Form::complex};
    return {is_by_stack ? Form::above_stack_pointer : Form::above_frame_pointer,
            static_cast<uint32_t>(row_.size), static_cast<uint32_t>(-return_address),
            static_cast<uint32_t>(-frame_pointer)};
  }

 private:
  // A saved register lies at a negative offset from the top, or else is one of these.
  static constexpr int64_t unchanged = 0;
  static constexpr int64_t undefined = 1;
  static constexpr int64_t computed = 2;

  struct Row {
    int64_t base = -1;  // a register
    int64_t size = 0;
    std::array<int64_t, 2> saved{};  // the return address and the frame pointer
  };

  void set(int64_t number, int64_t place) {
    if (number == common_.return_register) row_.saved[0] = place;
    if (number == arch::frame_pointer_register) row_.saved[1] = place;
  }

  void restore(int64_t number) {
    set(number, initial_.saved[number == common_.return_register ? 0 : 1]);
  }

  // The instructions that name a register first.
  bool step_for(int64_t number, uint8_t code, Reader& program) {
    switch (code) {
      case 0x05: set(number, program.leb128() * common_.data_unit); break;
      case 0x06: restore(number); break;
      case 0x07: set(number, undefined); break;
      case 0x08: set(number, unchanged); break;
      case 0x09:
      case 0x14:
      case 0x15: program.leb128(), set(number, computed); break;
      case 0x0c: row_.base = number, row_.size = program.leb128(); break;
      case 0x0d: row_.base = number; break;
      case 0x10:
      case 0x16: program.skip_block(), set(number, computed); break;
      case 0x11: set(number, program.leb128(true) * common_.data_unit); break;
      case 0x12: row_.base = number, row_.size = program.leb128(true) * common_.data_unit; break;
      default: return false;
    }
    return true;
  }

  bool step(Reader& program) {
    const auto code = program.fixed<uint8_t>();
    const uint8_t operand = code & 0x3f;
    switch (code >= 0x40 ? code & 0xc0 : code) {
      case 0x40: location_ += operand * common_.code_unit; break;
      case 0x80: return step_for(operand, 0x05, program);
      case 0xc0: restore(operand); break;
      case 0x00:
      case 0x2d: break;  // Arm's return address is signed from here on
      case 0x02: location_ += program.fixed<uint8_t>() * common_.code_unit; break;
      case 0x03: location_ += program.fixed<uint16_t>() * common_.code_unit; break;
      case 0x04: location_ += program.fixed<uint32_t>() * common_.code_unit; break;
      case 0x0a:
        if (depth_ == remembered_.size()) return false;
        remembered_[depth_++] = row_;
        break;
      case 0x0b:
        if (depth_ == 0) return false;
        row_ = remembered_[--depth_];
        break;
      case 0x0e: row_.size = program.leb128(); break;
      case 0x0f: program.skip_block(), row_.base = -1; break;
      case 0x13: row_.size = program.leb128(true) * common_.data_unit; break;
      case 0x2e: program.leb128(); break;  // the size of the arguments on the stack
      default: return step_for(program.leb128(), code, program);
    }
    return true;
  }

  const Common& common_;
  uint64_t wanted_;  // from the function's start
  uint64_t location_ = 0;
  Row row_;
  Row initial_;
  std::array<Row, 4> remembered_;
  size_t depth_ = 0;
};

}  // namespace

FrameRule read_frame_rule(uintptr_t return_address) {
  // A call that never returns may be its function's last instruction.
  const uintptr_t call = return_address - 1;
  EntryBases bases{};
  const uint8_t* entry = _Unwind_Find_FDE(call, &bases);
  if (entry == nullptr) return {};
  Reader reader = open_entry(entry);
  const uint8_t* after_length = reader.at;
  const auto common = read_common(after_length - reader.fixed<uint32_t>());
  if (!common) return {Form::complex};
  reader.skip_pointer(common->pointer_encoding);
  reader.skip_pointer(common->pointer_encoding);
  reader.skip_block();

  Table table(*common, call - bases.function);
  if (!table.run(common->program)) return {Form::complex};
  table.keep_as_initial();
  return table.run(reader) ? table.rule() : FrameRule{Form::complex};
}

}  // namespace guard
