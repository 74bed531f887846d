#include "support/iwarp_builder.h"

#include <algorithm>
#include <random>
#include <string_view>
#include <vector>

namespace rdmascope::test {
namespace {

constexpr std::uint32_t test_stag = 0x1234;

std::uint32_t castagnoli(const Buffer& bytes) {
  static const auto table = [] {
    std::array<std::uint32_t, 256> entries{};
    for (std::uint32_t byte = 0; byte < entries.size(); ++byte) {
      std::uint32_t value = byte;
      for (int bit = 0; bit < 8; ++bit) value = value >> 1 ^ ((value & 1) != 0 ? 0x82f63b78 : 0);
      entries[byte] = value;
    }
    return entries;
  }();
  std::uint32_t crc = ~0U;
  for (const std::uint8_t byte : bytes) crc = crc >> 8 ^ table[(crc ^ byte) & 0xff];
  return ~crc;
}

Buffer mpa_startup(std::string_view key, std::uint8_t flags, const Buffer& private_data) {
  Buffer frame(key.begin(), key.end());
  put(frame, flags, 1);
  put(frame, (flags & mpa_flag::enhanced) != 0 ? 2 : 1, 1);
  put(frame, private_data.size(), 2);
  return std::move(frame) + private_data;
}

/// `speak(talk, index)` sends a connection's segment of that index.
template <typename Speak>
void write_tcp_capture(const std::string& path, std::uint64_t segments, bool handshakes,
                       Speak speak) {
  constexpr std::uint16_t connections = 64;
  constexpr std::uint64_t burst = 4;
  PcapFile file{path, LinkType::ethernet};
  std::vector<IwarpTalk> talks;
  for (std::uint16_t index = 0; index < connections; ++index) {
    talks.emplace_back(40'000 + index);
    if (handshakes) talks.back().handshake();
  }
  Nanos now = 1'700'000'000 * second;
  for (std::uint64_t count = 0; count < segments; ++count) {
    IwarpTalk& talk = talks[count / burst % connections];
    speak(talk, count / (burst * connections) * burst + count % burst);
    if (count % 2 == 1) talk.ack(1);
    for (const Record& record : talk.trace) file.write(now += 120, record.bytes);
    talk.trace.clear();
  }
}

}  // namespace

Buffer letters(std::size_t size) {
  Buffer bytes(size);
  for (std::size_t index = 0; index < size; ++index) bytes[index] = 'a' + index % 26;
  return bytes;
}

Buffer ddp_tagged(int opcode, std::uint32_t stag, std::uint64_t offset, const Buffer& payload,
                  bool last) {
  Buffer header;
  put(header, (last ? 0xc140 : 0x8140) | opcode, 2);
  put(header, stag, 4);
  put(header, offset, 8);
  return std::move(header) + payload;
}

Buffer ddp_untagged(int opcode, std::uint32_t queue, std::uint32_t msn, const Buffer& body,
                    std::uint32_t offset, bool last) {
  Buffer header;
  put(header, (last ? 0x4140 : 0x0140) | opcode, 2);
  for (const std::uint32_t word : {0U, queue, msn, offset}) put(header, word, 4);
  return std::move(header) + body;
}

Buffer ddp_send(std::uint32_t msn, std::size_t size) {
  return ddp_untagged(3, 0, msn, letters(size));
}

Buffer ddp_write(std::uint64_t offset, std::size_t size, bool last) {
  return ddp_tagged(0, test_stag, offset, letters(size), last);
}

Buffer ddp_read_request(std::uint32_t msn, std::uint64_t sink_offset, std::uint32_t size) {
  Buffer body;
  put(body, test_stag, 4);
  put(body, sink_offset, 8);
  put(body, size, 4);
  put(body, 0x5678, 4);
  put(body, 0x9000, 8);
  return ddp_untagged(1, 1, msn, body);
}

Buffer ddp_read_response(std::uint64_t sink_offset, std::size_t size, bool last) {
  return ddp_tagged(2, test_stag, sink_offset, letters(size), last);
}

Buffer mpa_request(std::uint8_t flags, const Buffer& private_data) {
  return mpa_startup("MPA ID Req Frame", flags, private_data);
}

Buffer mpa_reply(std::uint8_t flags, const Buffer& private_data) {
  return mpa_startup("MPA ID Rep Frame", flags, private_data);
}

Buffer MpaWriter::frame(const Buffer& segment) {
  Buffer fpdu;
  put(fpdu, segment.size(), 2);
  fpdu = std::move(fpdu) + segment;
  fpdu.resize((fpdu.size() + 3) / 4 * 4);
  if (markers) {
    const std::size_t first = (512 - position % 512) % 512;
    const std::size_t length_at = first == 0 ? 4 : 0;
    for (std::size_t at = first; at <= fpdu.size(); at += 512) {
      Buffer marker;
      put(marker, at == 0 ? 0 : at - length_at, 4);
      fpdu.insert(fpdu.begin() + at, marker.begin(), marker.end());
    }
  }
  put(fpdu, crc ? __builtin_bswap32(castagnoli(fpdu)) : 0, 4);
  position += fpdu.size();
  return fpdu;
}

IwarpTalk::IwarpTalk(std::uint16_t port) : port_{port} {}

Envelope IwarpTalk::envelope(int from, std::uint16_t ip_id) const {
  Envelope forward{.src_port = port_, .dst_port = 7174, .dscp = 0, .ecn = 0};
  Envelope result = forward;
  if (from == 1) {
    std::swap(result.src, result.dst);
    std::swap(result.src_port, result.dst_port);
  }
  result.ip_id = numbers_packets ? ip_id : 0;
  return result;
}

void IwarpTalk::handshake(std::uint8_t flags) {
  send_bytes(0, mpa_request(flags));
  send_bytes(1, mpa_reply(flags));
  writers.fill({(flags & mpa_flag::crc) != 0, (flags & mpa_flag::markers) != 0});
}

IwarpTalk::Sent IwarpTalk::prepare(int from, Buffer bytes) {
  const std::uint32_t sequence = next[from];
  next[from] += bytes.size();
  return {from, sequence, std::move(bytes), ip_ids_[from]++};
}

void IwarpTalk::record(const Sent& sent) {
  wait(10 * microsecond);
  trace.push_back({now_, build_tcp_frame(envelope(sent.from, sent.ip_id), sent.sequence,
                                         received_[sent.from], sent.bytes)});
}

IwarpTalk::Sent IwarpTalk::send_bytes(int from, Buffer bytes) {
  Sent sent = prepare(from, std::move(bytes));
  record(sent);
  received_[1 - from] = next[from];
  return sent;
}

void IwarpTalk::resend(Sent sent) {
  sent.ip_id = ip_ids_[sent.from]++;
  record(sent);
}

void IwarpTalk::ack(int from, std::uint16_t window) {
  received_[from] = next[1 - from];
  control(from, 0x10, window);
}

void IwarpTalk::ack_before(const Sent& missing) {
  received_[1 - missing.from] = missing.sequence;
  control(1 - missing.from, 0x10);
}

void IwarpTalk::control(int from, std::uint8_t flags, std::uint16_t window, const Buffer& options) {
  constexpr std::size_t data_offset_at = 14 + 20 + 12;
  wait(10 * microsecond);
  Buffer frame = build_tcp_frame(envelope(from, ip_ids_[from]++), next[from], received_[from],
                                 options, flags, window);
  frame[data_offset_at] = (5 + options.size() / 4) << 4;
  trace.push_back({now_, std::move(frame)});
}

void write_iwarp_capture(const std::string& path, std::uint64_t segments) {
  const Buffer payload = letters(1428);
  write_tcp_capture(path, segments, true, [&](IwarpTalk& talk, std::uint64_t index) {
    talk.send(0, ddp_tagged(0, test_stag, index * payload.size(), payload, index % 16 == 15));
  });
}

void write_plain_tcp_capture(const std::string& path, std::uint64_t segments) {
  std::mt19937 random{1};
  Buffer pool(1 << 20);
  std::generate(pool.begin(), pool.end(), std::ref(random));
  write_tcp_capture(path, segments, false, [&](IwarpTalk& talk, std::uint64_t) {
    const auto start = pool.begin() + random() % (pool.size() - 1448);
    talk.send_bytes(0, Buffer(start, start + 1448));
  });
}

}  // namespace rdmascope::test
