#include "wire/sflow/sflow.h"

#include <algorithm>

#include "wire/decode.h"
#include "wire/layers.h"

namespace rdmascope {
namespace sflow {
namespace {

constexpr std::uint32_t version = 5;
constexpr std::uint16_t usual_port = 6343;
enum AddressType : std::uint8_t { no_address, ipv4_address, ipv6_address };
enum SampleTag : std::uint8_t {
  packet_sample = 1,
  counter_sample,
  expanded_packet_sample,
  expanded_counter_sample,
  discard_sample
};

std::uint32_t known_port(std::uint32_t value) {
  constexpr std::uint32_t inside_the_switch = 0x3fffffff;
  return value < inside_the_switch ? value : no_port;
}

struct PortField {
  enum Format : std::uint8_t { single, dropped };
  std::uint32_t format;
  std::uint32_t value;

  std::uint32_t port() const { return format == single ? known_port(value) : no_port; }
};

PortField read_port(Words& words, bool expanded) {
  const std::uint32_t first = words.word();
  return expanded ? PortField{first, words.word()} : PortField{first >> 30, first & 0x3fffffff};
}

/// Reads up to the count of records.
void read_fixed_part(std::uint32_t tag, Words& words, Sample& sample) {
  constexpr std::uint32_t unknown_reason = 256;
  const bool expanded = tag >= expanded_packet_sample;
  sample.sequence = words.word();
  sample.source = words.word() & 0xffffff;
  if (expanded) sample.source = words.word();
  if (tag == counter_sample || tag == expanded_counter_sample) {
    sample.kind = Sample::Kind::counters;
  } else if (tag == discard_sample) {
    sample.kind = Sample::Kind::discard;
    sample.lost = words.word();
    sample.input = known_port(words.word());
    sample.output = known_port(words.word());
    sample.drop_reason = words.word();
  } else {
    sample.kind = Sample::Kind::packet;
    sample.rate = std::max(words.word(), 1U);
    words.word();  // The pool of packets that could have been sampled.
    sample.lost = words.word();
    sample.input = read_port(words, expanded).port();
    const PortField output = read_port(words, expanded);
    sample.output = output.port();
    // With no reason given, the switch may only have failed to learn where the packet went.
    if (output.format == PortField::dropped && output.value != unknown_reason)
      sample.drop_reason = output.value;
  }
}

std::string_view text_in(Words record) {
  const Bytes bytes = record.run();
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

void read_counter_record(std::uint32_t tag, Words record, Sample& sample) {
  enum : std::uint16_t { pfc_record = 11, port_name_record = 1005, host_record = 2000 };
  if (tag == port_name_record) sample.port_name = text_in(record);
  if (tag == host_record) sample.host_name = text_in(record);
  if (tag != pfc_record) return;
  PfcCounters counters;
  for (std::optional<std::uint32_t>& counter : counters) {
    if (const std::uint32_t value = record.word(); value != ~0U) counter = value;
  }
  if (!record.failed()) sample.pfc = counters;
}

}  // namespace

Bytes Words::bytes(std::size_t count) {
  failed_ = failed_ || count > rest_.size();
  if (failed_) return {};
  const Bytes taken = rest_.first(count);
  rest_ = rest_.subspan(count);
  return taken;
}

std::uint32_t Words::word() {
  const Bytes taken = bytes(4);
  return taken.empty() ? 0 : load_be32(taken.data());
}

Bytes Words::run() {
  const Bytes taken = bytes(word());
  // Some agents leave the last padding out.
  bytes(std::min(-taken.size() % 4, rest_.size()));
  return taken;
}

Datagram::Datagram(const Packet& packet) : packet_{packet}, words_{packet.payload()} {
  words_.word();
  const std::uint32_t type = words_.word();
  const Bytes address = words_.bytes(type == ipv4_address ? 4 : type == ipv6_address ? 16 : 0);
  if (address.size() == 4) agent = Address::ipv4(load_be32(address.data()));
  if (address.size() == 16) agent = Address::gid(address.data());
  if (!agent.is_set() || agent == Address::ipv4(0)) agent = packet.src;
  sub_agent = words_.word();
  sequence = words_.word();
  // The agent's uptime.
  words_.word();
  // A sample takes at least a tag and a length.
  unread_ = std::min(words_.word(), packet.payload_length / 8);
}

std::optional<Sample> Datagram::next() {
  if (unread_ == 0) return std::nullopt;
  const std::uint8_t* start = words_.rest().data();
  const std::uint32_t tag = words_.word();
  Words body{words_.run()};
  if (words_.failed()) return std::nullopt;
  Sample sample{.offset = static_cast<std::uint32_t>(start - packet_.data),
                .length = static_cast<std::uint32_t>(words_.rest().data() - start)};
  if (tag >= packet_sample && tag <= discard_sample) {
    read_fixed_part(tag, body, sample);
    std::uint32_t records = body.word();
    if (body.failed()) {
      words_ = body;
      return std::nullopt;
    }
    for (; records != 0 && !body.failed(); --records) {
      const std::uint32_t record_tag = body.word();
      read_record(record_tag, Words{body.run()}, sample);
    }
  }
  --unread_;
  return sample;
}

void Datagram::read_record(std::uint32_t tag, Words record, Sample& sample) const {
  enum : std::uint16_t { header_record = 1, queue_record = 1036 };
  if (sample.kind == Sample::Kind::counters) return read_counter_record(tag, record, sample);
  if (tag == header_record) read_header_record(record, sample);
  if (tag == queue_record && record.rest().size() >= 4) sample.queue = record.word();
}

void Datagram::read_header_record(Words record, Sample& sample) const {
  enum : std::uint8_t { ethernet = 1, ipv4 = 11, ipv6 = 12 };
  const std::uint32_t protocol = record.word();
  sample.frame_length = record.word();
  const std::uint32_t stripped = std::min(record.word(), sample.frame_length);
  const Bytes header = record.run();
  if (header.empty() || (protocol != ethernet && protocol != ipv4 && protocol != ipv6)) return;
  const auto start = static_cast<std::uint32_t>(header.data() - packet_.data);
  const auto size = static_cast<std::uint32_t>(header.size());
  // A packet's offsets have 16 bits, and its payload may start a little past what was kept.
  if (start + size >= 0xf000) return;
  Packet inner = decode({.data = header.data(),
                         .time = packet_.time,
                         .captured_length = size,
                         .wire_length = std::max(sample.frame_length - stripped, size),
                         .number = packet_.frame,
                         .interface = packet_.interface,
                         .link_type = protocol == ethernet ? LinkType::ethernet : LinkType::raw_ip},
                        {.check_crcs = false});
  inner.data = packet_.data;
  inner.captured_length += start;
  for (std::uint16_t* at :
       {&inner.link_at, &inner.network_at, &inner.transport_at, &inner.payload_at}) {
    if (*at != Packet::absent) *at += start;
  }
  sample.packet = inner;
}

RdmaSamples count_rdma_samples(const Packet& packet) {
  RdmaSamples counts;
  Datagram datagram{packet};
  while (const std::optional<Sample> sample = datagram.next()) {
    if (sample->is_of_rdma()) ++(sample->drop_reason ? counts.dropped : counts.passed);
  }
  return counts;
}

}  // namespace sflow

/// Collectors listen on any port, and the first two words are signature enough.
bool walk_sflow(Walk& walk) {
  constexpr std::uint32_t shortest_header = 24;
  Packet& packet = walk.packet;
  if (!walk.has(8) || walk.offset + shortest_header > walk.end ||
      load_be32(walk.here()) != sflow::version)
    return false;
  const std::uint32_t address_type = load_be32(walk.here() + 4);
  if (address_type > sflow::ipv6_address ||
      (address_type == sflow::no_address && packet.dst_port != sflow::usual_port))
    return false;
  packet.kind = PacketKind::sflow;
  packet.payload_at = walk.offset;
  packet.payload_length = walk.end - walk.offset;
  packet.cut = walk.end > packet.captured_length;
  return true;
}

}  // namespace rdmascope
