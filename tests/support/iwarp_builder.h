// Builds iWARP traffic byte by byte, sharing no code with the decoder.
#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "support/trace.h"

namespace rdmascope::test {

// DDP segments, with their RDMAP headers.
Buffer ddp_tagged(int opcode, std::uint32_t stag, std::uint64_t offset, const Buffer& payload,
                  bool last = true);
Buffer ddp_untagged(int opcode, std::uint32_t queue, std::uint32_t msn, const Buffer& body,
                    std::uint32_t offset = 0, bool last = true);
Buffer ddp_send(std::uint32_t msn, std::size_t size = 100);
Buffer ddp_write(std::uint64_t offset, std::size_t size = 1000, bool last = true);
Buffer ddp_read_request(std::uint32_t msn, std::uint64_t sink_offset, std::uint32_t size);
Buffer ddp_read_response(std::uint64_t sink_offset, std::size_t size, bool last = true);

/// Letters, which no one would take for a header.
Buffer letters(std::size_t size);

namespace mpa_flag {
enum : std::uint8_t { markers = 0x80, crc = 0x40, reject = 0x20, enhanced = 0x10 };
}
/// Revision 2 if the flags say enhanced, and otherwise 1.
Buffer mpa_request(std::uint8_t flags, const Buffer& private_data = {});
Buffer mpa_reply(std::uint8_t flags, const Buffer& private_data = {});

/// Frames the DDP segments of one direction.
struct MpaWriter {
  bool crc = true;
  bool markers = false;
  /// Bytes since the start-up frame.
  std::uint64_t position = 0;

  Buffer frame(const Buffer& segment);
};

/// A connection from host 1 (side 0) to host 2 (side 1), recorded as it goes. Each frame takes 10
/// µs.
class IwarpTalk {
 public:
  struct Sent {
    int from;
    std::uint32_t sequence;
    Buffer bytes;
    std::uint16_t ip_id;
  };

  /// Both sequence numbers wrap within the first few kilobytes.
  explicit IwarpTalk(std::uint16_t port = 40'000);

  /// Request and reply, with these flags on both.
  void handshake(std::uint8_t flags = mpa_flag::crc);
  /// Takes the next sequence numbers and IP identifier, and records nothing.
  Sent prepare(int from, Buffer bytes);
  Sent prepare_fpdu(int from, const Buffer& segment) {
    return prepare(from, writers[from].frame(segment));
  }
  void record(const Sent& sent);
  /// Records bytes, and takes them as received.
  Sent send_bytes(int from, Buffer bytes);
  Sent send(int from, const Buffer& segment) {
    return send_bytes(from, writers[from].frame(segment));
  }
  /// Records it again with a new IP identifier.
  void resend(Sent sent);
  /// Acknowledges all that the peer has prepared.
  void ack(int from, std::uint16_t window = 0xffff);
  /// Acknowledges up to the start of `missing`.
  void ack_before(const Sent& missing);
  /// A segment with no payload.
  void control(int from, std::uint8_t flags, std::uint16_t window = 0xffff,
               const Buffer& options = {});
  void wait(Nanos duration) { now_ += duration; }

  Trace trace;
  std::array<MpaWriter, 2> writers;
  /// Off, every packet has the same IP identifier, as over IPv6.
  bool numbers_packets = true;
  std::array<std::uint32_t, 2> next{0xffff'fc00, 0xffff'ff00};

 private:
  Envelope envelope(int from, std::uint16_t ip_id) const;

  std::uint16_t port_;
  Nanos now_ = 1'700'000'000 * second;
  /// What each side has received.
  std::array<std::uint32_t, 2> received_{next[1], next[0]};
  std::array<std::uint16_t, 2> ip_ids_{100, 65'530};
};

/// 64 healthy connections with CRCs on: `segments` FPDUs of 1,448 bytes, and an ACK for every two.
void write_iwarp_capture(const std::string& path, std::uint64_t segments);
/// The same shape with random payload, of which none is iWARP.
void write_plain_tcp_capture(const std::string& path, std::uint64_t segments);

}  // namespace rdmascope::test
