#include "analysis/storage/nvme.h"

#include "analysis/storage/operation_table.h"

namespace rdmascope::storage::nvme {
namespace {

namespace opcode {
enum : std::uint8_t {
  flush = 0x00,
  write = 0x01,
  read_or_log_page = 0x02,
  compare = 0x05,
  identify = 0x06,
  write_zeroes_or_abort = 0x08,
  keep_alive = 0x18,
  fabrics = 0x7f,
};
}  // namespace opcode

constexpr std::uint8_t connect_type = 0x01;
constexpr std::size_t descriptor_end = 40;
constexpr std::uint8_t in_capsule = 0x01;
constexpr std::uint8_t keyed = 0x40;
constexpr std::uint8_t keyed_to_invalidate = 0x4f;

const OperationTable& io_operations() {
  static const OperationTable table{"I/O",
                                    {{0x00, {"Flush", Operation::lengthy}},
                                     {0x01, {"Write"}},
                                     {0x02, {"Read"}},
                                     {0x04, {"Write Uncorrectable"}},
                                     {0x05, {"Compare"}},
                                     {0x08, {"Write Zeroes", Operation::lengthy, true}},
                                     {0x09, {"Dataset Management", Operation::lengthy, true}},
                                     {0x0c, {"Verify", Operation::lengthy}},
                                     {0x0d, {"Reservation Register"}},
                                     {0x0e, {"Reservation Report", Operation::ordinary, true}},
                                     {0x11, {"Reservation Acquire"}},
                                     {0x15, {"Reservation Release"}},
                                     {0x19, {"Copy", Operation::lengthy}},
                                     {0x79, {"Zone Management Send", Operation::lengthy}},
                                     {0x7a, {"Zone Management Receive", Operation::lengthy}},
                                     {0x7d, {"Zone Append"}}}};
  return table;
}

const OperationTable& admin_operations() {
  static const OperationTable table{
      "Admin",
      {{0x02, {"Get Log Page", Operation::lengthy, true}},
       {0x06, {"Identify", Operation::lengthy, true}},
       {0x08, {"Abort", Operation::lengthy, true}},
       {0x09, {"Set Features", Operation::lengthy, true}},
       {0x0a, {"Get Features", Operation::lengthy, true}},
       {0x0c, {"Asynchronous Event Request", Operation::open_ended}},
       {0x0d, {"Namespace Management", Operation::lengthy}},
       {0x10, {"Firmware Commit", Operation::lengthy}},
       {0x11, {"Firmware Image Download", Operation::lengthy}},
       {0x14, {"Device Self-test", Operation::lengthy, true}},
       {0x15, {"Namespace Attachment", Operation::lengthy}},
       {0x18, {"Keep Alive"}},
       {0x19, {"Directive Send", Operation::lengthy, true}},
       {0x1a, {"Directive Receive", Operation::lengthy, true}},
       {0x21, {"Discovery Information Management", Operation::lengthy, true}},
       {0x80, {"Format NVM", Operation::lengthy}},
       {0x81, {"Security Send", Operation::lengthy, true}},
       {0x82, {"Security Receive", Operation::lengthy, true}},
       {0x84, {"Sanitize", Operation::lengthy}}}};
  return table;
}

const OperationTable& fabrics_operations() {
  static const OperationTable table{
      "Fabrics",
      {{0x00, {"Property Set", Operation::lengthy}},
       {0x01, {"Connect", Operation::lengthy, false, /*connects=*/true}},
       {0x04, {"Property Get", Operation::lengthy, true}},
       {0x05, {"Authentication Send", Operation::lengthy, false, true}},
       {0x06, {"Authentication Receive", Operation::lengthy, false, true}},
       {0x08, {"Disconnect", Operation::lengthy}}}};
  return table;
}

std::uint32_t word_at(Bytes bytes, std::size_t at) { return load_le<std::uint32_t>(&bytes[at]); }

/// Opcodes mean other things on an admin queue, and a capture may begin after the Connect.
bool looks_admin(Bytes bytes, std::uint32_t data_length) {
  const std::uint32_t namespace_id = word_at(bytes, 4);
  if (bytes[0] == opcode::flush || bytes[0] == opcode::write) return false;
  if (namespace_id == 0 || namespace_id == UINT32_MAX || bytes[0] == opcode::identify) return true;
  if (bytes[0] != opcode::read_or_log_page || bytes.size() < 52) return false;
  const std::uint32_t blocks = load_le<std::uint16_t>(&bytes[48]) + 1U;
  const bool fits_read = data_length % blocks == 0 && data_length / blocks >= 512;
  const bool fits_log_page = ((word_at(bytes, 40) >> 16) + 1) * 4 == data_length;
  return fits_log_page && !fits_read;
}

void read_fabrics(Bytes bytes, Pdu& pdu) {
  pdu.operation = fabrics_operations().find(bytes[4]);
  if (bytes[4] != connect_type || bytes.size() < 46) return;
  pdu.on_admin_queue = load_le<std::uint16_t>(&bytes[42]) == 0;
  // The size counts from 0, and a full queue leaves one entry empty.
  pdu.credits = load_le<std::uint16_t>(&bytes[44]);
}

}  // namespace

bool is_command(Bytes bytes, std::uint32_t length) {
  if (length < command_size || bytes.size() < descriptor_end) return false;
  // Fabrics always use descriptors, and never a separate buffer for metadata.
  if ((bytes[1] & 0xfc) != 0x40 || load_le<std::uint64_t>(&bytes[16]) != 0) return false;
  if (bytes[39] == keyed || bytes[39] == keyed_to_invalidate) return length == command_size;
  const std::uint32_t data = word_at(bytes, 32);
  // A command with no data may leave its descriptor blank.
  if (bytes[39] == 0 && data == 0 && length == command_size)
    return bytes[0] == opcode::keep_alive || bytes[0] == opcode::fabrics;
  return bytes[39] == in_capsule && data <= length - command_size &&
         (data != 0 || length == command_size) && load_le<std::uint64_t>(&bytes[24]) < length;
}

Pdu read_command(Bytes bytes, std::uint32_t length) {
  Pdu pdu;
  if (length < command_size || bytes.size() < descriptor_end) return pdu;
  pdu.kind = Pdu::Kind::command;
  pdu.id = load_le<std::uint16_t>(&bytes[2]);
  pdu.bytes = word_at(bytes, 32);
  if ((bytes[39] & 0xf0) == keyed) {
    pdu.bytes &= 0xffffff;
    if (pdu.bytes != 0)
      pdu.buffers.push_back({load_le<std::uint64_t>(&bytes[24]), word_at(bytes, 35), pdu.bytes});
  }
  const std::uint8_t code = bytes[0];
  if (code == opcode::fabrics) {
    read_fabrics(bytes, pdu);
    return pdu;
  }
  pdu.operation = io_operations().find(code);
  pdu.admin_operation = admin_operations().find(code);
  pdu.looks_admin = looks_admin(bytes, pdu.bytes);
  if (pdu.looks_admin && (code == opcode::keep_alive || code == opcode::identify))
    pdu.on_admin_queue = true;
  const bool names_blocks = code == opcode::write || code == opcode::read_or_log_page ||
                            code == opcode::compare || code == opcode::write_zeroes_or_abort;
  if (names_blocks && bytes.size() >= 48)
    pdu.address = {load_le<std::uint64_t>(&bytes[40]), word_at(bytes, 4)};
  return pdu;
}

Pdu read_completion(Bytes bytes, std::uint32_t length) {
  Pdu pdu;
  if (length != completion_size || bytes.size() < completion_size) return pdu;
  pdu.kind = Pdu::Kind::completion;
  pdu.id = load_le<std::uint16_t>(&bytes[12]);
  pdu.status = load_le<std::uint16_t>(&bytes[14]) >> 1 & 0x7ff;
  // Some targets leave the queue's number at 0, so only another value proves anything.
  if (load_le<std::uint16_t>(&bytes[10]) != 0) pdu.on_admin_queue = false;
  return pdu;
}

}  // namespace rdmascope::storage::nvme
