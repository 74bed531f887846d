// Direct Data Placement (RFC 5041): a tagged header of 14 bytes, or an untagged one of 18.
#pragma once

#include <cstdint>
#include <string>

#include "wire/field.h"
#include "wire/iwarp/rdmap.h"

namespace rdmascope::ddp {

inline constexpr Field tagged{"rdma.ddp.tagged", "Tagged", {0, 1}, Display::flag};
inline constexpr Field last{"rdma.ddp.last", "Last segment", {1, 1}, Display::flag};
inline constexpr Field version{"rdma.ddp.version", "Version", {6, 2}};
inline constexpr Field stag{"rdma.ddp.stag", "Steering tag", {16, 32}, Display::hex};
inline constexpr Field offset{"rdma.ddp.tagged_offset", "Tagged offset", {48, 64}, Display::hex};
inline constexpr Field queue{"rdma.ddp.qn", "Queue number", {48, 32}};
inline constexpr Field msn{"rdma.ddp.msn", "Message sequence number", {80, 32}};
inline constexpr Field message_offset{"rdma.ddp.mo", "Message offset", {112, 32}};

inline constexpr Field title = heading("rdma.ddp", "DDP");
inline constexpr const Field* tagged_fields[] = {&tagged, &last, &version, &stag, &offset};
inline constexpr const Field* untagged_fields[] = {&tagged, &last, &version,
                                                   &queue,  &msn,  &message_offset};
inline constexpr std::uint32_t tagged_size = 14;
inline constexpr std::uint32_t untagged_size = 18;

/// A view of a header. All but message_offset() lies within the first tagged_size bytes.
class Header {
 public:
  explicit Header(const std::uint8_t* bytes) : bytes_{bytes} {}

  const std::uint8_t* data() const { return bytes_; }
  std::uint32_t size() const { return tagged() ? tagged_size : untagged_size; }
  bool tagged() const { return read<ddp::tagged>(bytes_); }
  bool last() const { return read<ddp::last>(bytes_); }
  std::uint8_t opcode() const { return read<rdmap::opcode>(bytes_); }
  const rdmap::OpcodeRow& row() const { return rdmap::opcode_table[opcode()]; }
  std::uint32_t stag() const { return load_be32(bytes_ + ddp::stag.bits.first_byte()); }
  std::uint64_t offset() const { return read<ddp::offset>(bytes_); }
  std::uint32_t queue() const { return load_be32(bytes_ + ddp::queue.bits.first_byte()); }
  std::uint32_t msn() const { return load_be32(bytes_ + ddp::msn.bits.first_byte()); }
  std::uint32_t message_offset() const {
    return load_be32(bytes_ + ddp::message_offset.bits.first_byte());
  }

  /// Both versions are 1, and the reserved bits beside them are clear.
  bool has_known_control() const { return (load_be16(bytes_) & control_mask) == known_control; }
  static constexpr std::uint16_t control_mask = 0x3ff0;
  static constexpr std::uint16_t known_control = 0x0140;

  /// Whether the buffer model, queue and length are those of its opcode.
  bool suits_opcode(std::uint32_t segment_length) const {
    const rdmap::OpcodeRow& expected = row();
    if (opcode() >= rdmap::opcode_count || tagged() != expected.tagged) return false;
    if (segment_length < size()) return false;
    if (tagged()) return true;
    return queue() == expected.queue &&
           (expected.body == nullptr || segment_length == size() + expected.body->size);
  }

 private:
  const std::uint8_t* bytes_;
};

/// "Write to STag 0x00000001 at offset 0x1000", "Send with MSN 4". The whole header is needed.
std::string describe(Header header);

}  // namespace rdmascope::ddp
