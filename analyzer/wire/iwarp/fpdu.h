#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "base/time.h"
#include "wire/iwarp/ddp.h"
#include "wire/iwarp/mpa.h"
#include "wire/packet.h"

namespace rdmascope {

/// What is kept of an FPDU: its headers and trailer, without markers or payload.
struct Fpdu {
  /// The length and the shorter DDP header. No FPDU has less before its CRC.
  static constexpr std::uint32_t shortest_head = mpa::length_size + ddp::tagged_size;
  /// The same with the longest RDMAP header.
  static constexpr std::uint32_t longest_head = mpa::length_size + ddp::untagged_size + 52;
  static constexpr std::uint32_t nowhere = ~0U;

  std::array<std::uint8_t, longest_head> head{};
  /// Of `head`, how much the capture has. It covers the DDP header.
  std::uint8_t head_size = 0;
  std::uint8_t markers = 0;
  CrcStatus crc_status = CrcStatus::unverified;
  bool has_crc = false;
  /// A marker in it does not point to its start; or does, but with its bytes swapped.
  bool wrong_marker = false;
  bool swapped_marker = false;
  /// A marker other than a leading one points to its start.
  bool right_marker = false;
  bool uncaptured_marker = false;
  bool starts_segment = false;
  bool ends_segment = false;
  /// Bytes before it could not be decoded, so FPDUs may be missing.
  bool follows_break = false;
  std::uint32_t crc = 0;
  /// Of the frames that hold it, the earliest and the one that completes it.
  Span span;
  /// Where `head` and the CRC lie in the completing frame, if they do so in one piece.
  std::uint32_t head_at = nowhere;
  std::uint32_t crc_at = nowhere;

  std::uint32_t ulpdu_length() const { return load_be16(head.data()); }
  ddp::Header header() const { return ddp::Header{&head[mpa::length_size]}; }
  /// The length of all that follows the DDP header.
  std::uint32_t body_length() const { return ulpdu_length() - header().size(); }
  /// As much of that as was kept.
  Bytes body() const {
    const std::uint32_t start = mpa::length_size + header().size();
    return Bytes{head}.subspan(start, std::min(head_size - start, body_length()));
  }
};

/// Whether an FPDU that keeps every rule could start with these Fpdu::shortest_head bytes.
inline bool may_start_fpdu(const std::uint8_t* bytes) {
  const ddp::Header header{bytes + mpa::length_size};
  return header.has_known_control() && header.suits_opcode(load_be16(bytes));
}

/// The first offset at which an FPDU may start, or the first with too few bytes left to tell.
inline std::size_t find_fpdu_start(Bytes bytes) {
  using Block = std::uint8_t __attribute__((vector_size(16)));
  using ddp::Header;
  std::size_t at = 0;
  while (true) {
    // The control bytes rule out nearly every offset, and can be tested for many at once.
    for (; at + sizeof(Block) + Fpdu::shortest_head <= bytes.size(); at += sizeof(Block)) {
      const std::uint8_t* control = &bytes[at + mpa::length_size];
      const auto known =
          ((load_le<Block>(control) & (Header::control_mask >> 8)) == Header::known_control >> 8) &
          ((load_le<Block>(control + 1) & (Header::control_mask & 0xff)) ==
           (Header::known_control & 0xff));
      const auto halves = std::bit_cast<std::array<std::uint64_t, 2>>(known);
      if ((halves[0] | halves[1]) != 0) break;
    }
    for (const std::size_t end = at + sizeof(Block); at < end; ++at) {
      if (at + Fpdu::shortest_head > bytes.size() || may_start_fpdu(&bytes[at])) return at;
    }
  }
}

}  // namespace rdmascope
