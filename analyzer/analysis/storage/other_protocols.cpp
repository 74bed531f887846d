#include "analysis/storage/other_protocols.h"

namespace rdmascope::storage {
namespace {

/// A negotiation of version 1.0, or a data transfer that starts an SMB message (MS-SMBD 2.2).
bool is_smb_direct(Bytes bytes, std::uint32_t length) {
  constexpr std::uint32_t versions = 0x01000100;
  constexpr std::uint32_t data_offset = 24;
  if (bytes.size() < 20) return false;
  const auto word = [&](std::size_t at) { return load_le<std::uint32_t>(&bytes[at]); };
  if (word(0) == versions && length == 20) return (word(4) & 0xffff) == 0 && word(8) >= 128;
  if (word(0) == versions && length == 32) return word(4) == 0x0100;
  return bytes.size() >= data_offset + 4 && word(12) == data_offset &&
         word(16) == length - data_offset && bytes[24] >= 0xfc && bytes[25] == 'S' &&
         bytes[26] == 'M' && bytes[27] == 'B';
}

/// A control header of 28 bytes, and an iSCSI PDU whose lengths account for the rest (RFC 7145).
bool is_iser(Bytes bytes, std::uint32_t length) {
  constexpr std::uint32_t headers = 28 + 48;
  if (length < headers || bytes.size() < 36 || (load_be32(bytes.data()) & 0xf3ffffff) != 0x10000000)
    return false;
  const unsigned code = bytes[28] & 0x3f;
  const bool known = code <= 0x06 || (code >= 0x20 && code <= 0x24) || code == 0x26;
  const std::uint32_t declared = bytes[32] * 4 + (load_be32(&bytes[32]) & 0xffffff);
  // Zeros alone would pass for an empty NOP-Out.
  return known && load_be16(&bytes[28]) != 0 && length - headers >= declared &&
         length - headers - declared < 4;
}

/// The header of LNet's o2iblnd driver, in the sender's byte order.
bool is_lustre(Bytes bytes) {
  constexpr std::uint32_t magic = 0x0be91b91;
  return bytes.size() >= 8 && (bytes[6] & 0xe0) == 0xc0 &&
         (load_le<std::uint32_t>(bytes.data()) == magic || load_be32(bytes.data()) == magic);
}

}  // namespace

std::optional<OtherProtocol> recognise_other(Bytes bytes, std::uint32_t length) {
  if (is_lustre(bytes)) return OtherProtocol::lustre;
  if (is_smb_direct(bytes, length)) return OtherProtocol::smb_direct;
  if (is_iser(bytes, length)) return OtherProtocol::iser;
  return std::nullopt;
}

}  // namespace rdmascope::storage
