// Marker PDU Aligned framing (RFC 5044) and its enhanced start-up (RFC 6581).
//
//   start-up frame   key (16), flags, revision, private data length (2), private data
//   FPDU             ULPDU length (2), DDP segment, padding to 4 bytes, CRC-32C (low byte first)
//   marker           reserved (2), distance back to the FPDU's length (2); one in every 512 bytes
#pragma once

#include <cstdint>
#include <optional>

#include "wire/field.h"

namespace rdmascope::mpa {

inline constexpr std::uint32_t key_size = 16;
inline constexpr std::uint32_t startup_size = 20;
inline constexpr std::uint32_t most_private_data = 512;
inline constexpr std::uint32_t length_size = 2;
inline constexpr std::uint32_t crc_size = 4;
inline constexpr std::uint32_t marker_size = 4;
inline constexpr std::uint32_t marker_interval = 512;

/// Without markers.
constexpr std::uint32_t fpdu_size(std::uint32_t ulpdu_length) {
  return (length_size + ulpdu_length + 3) / 4 * 4 + crc_size;
}

inline constexpr Field wants_markers{"rdma.mpa.markers", "Wants markers", {128, 1}, Display::flag};
inline constexpr Field wants_crc{"rdma.mpa.crc_flag", "Wants CRCs", {129, 1}, Display::flag};
inline constexpr Field rejected{"rdma.mpa.rejected", "Rejected", {130, 1}, Display::flag};
inline constexpr Field enhanced{"rdma.mpa.enhanced", "Enhanced start-up", {131, 1}, Display::flag};
inline constexpr Field revision{"rdma.mpa.revision", "Revision", {136, 8}};
inline constexpr Field private_length{"rdma.mpa.private_length", "Private data length", {144, 16}};
inline constexpr const Field* startup_fields[] = {&wants_markers, &wants_crc, &rejected,
                                                  &enhanced,      &revision,  &private_length};
inline constexpr Layout request_layout{heading("rdma.mpa.request", "MPA request"), startup_size,
                                       startup_fields};
inline constexpr Layout reply_layout{heading("rdma.mpa.reply", "MPA reply"), startup_size,
                                     startup_fields};
inline constexpr Field private_data{
    "rdma.mpa.private_data", "Private data in hex", {}, Display::text};

// An enhanced frame's private data starts with these.
inline constexpr Field peer_to_peer{"rdma.mpa.peer_to_peer", "Peer-to-peer", {0, 1}, Display::flag};
inline constexpr Field ready_by_send{
    "rdma.mpa.rtr_send", "Ready-to-receive by an empty Send", {1, 1}, Display::flag};
inline constexpr Field ird{"rdma.mpa.ird", "Inbound READ depth (IRD)", {2, 14}};
inline constexpr Field ready_by_write{
    "rdma.mpa.rtr_write", "Ready-to-receive by an empty Write", {16, 1}, Display::flag};
inline constexpr Field ready_by_read{
    "rdma.mpa.rtr_read", "Ready-to-receive by an empty Read", {17, 1}, Display::flag};
inline constexpr Field ord{"rdma.mpa.ord", "Outbound READ depth (ORD)", {18, 14}};
inline constexpr const Field* negotiation_fields[] = {&peer_to_peer,   &ready_by_send, &ird,
                                                      &ready_by_write, &ready_by_read, &ord};
inline constexpr Layout negotiation_layout{heading("rdma.mpa.negotiation", "Enhanced negotiation"),
                                           4, negotiation_fields};

inline constexpr ValueName crc_status_names[] = {{0, "Bad"}, {1, "Good"}, {2, "Unverified"}};
inline constexpr Field fpdu = heading("rdma.mpa", "MPA FPDU");
inline constexpr Field ulpdu_length{"rdma.mpa.ulpdu_length", "ULPDU length", {0, 16}};
inline constexpr Field padding{"rdma.mpa.pad_count", "Padding bytes", {0, 8}};
inline constexpr Field marker_count{"rdma.mpa.marker_count", "Markers", {0, 8}};
inline constexpr Field crc{"rdma.mpa.crc", "CRC", {0, 32}, Display::hex};
inline constexpr Field crc_status{
    "rdma.mpa.crc.status", "CRC status", {0, 8}, Display::decimal, crc_status_names};
inline constexpr Field starts_in{"rdma.mpa.starts_in", "Starts in frame", {0, 32}, Display::frame};

/// The messages that may say "ready to receive", as bits of a set.
enum ReadySignal : std::uint8_t { by_send = 1, by_write = 2, by_read = 4 };

struct Negotiation {
  bool peer_to_peer = false;
  std::uint8_t ready_signals = 0;
  std::uint16_t ird = 0;
  std::uint16_t ord = 0;
};

struct Startup {
  bool reply = false;
  bool wants_markers = false;
  bool wants_crc = false;
  bool rejected = false;
  bool enhanced = false;
  std::uint8_t revision = 0;
  std::uint16_t private_length = 0;
  /// Absent if the frame is not enhanced, or the capture cut it.
  std::optional<Negotiation> negotiation;
};

/// Whether `bytes`, however few, agree with the key of a request or a reply.
bool may_be_startup(Bytes bytes);
/// `frame` has a key, and at least startup_size bytes.
Startup read_startup(Bytes frame);

/// CRC-32C, a piece at a time.
class Crc {
 public:
  void add(Bytes bytes);
  /// As the four bytes on the wire read in network order, which is how Wireshark shows them.
  std::uint32_t wire_value() const { return __builtin_bswap32(~state_); }

 private:
  std::uint32_t state_ = ~0U;
};

}  // namespace rdmascope::mpa
