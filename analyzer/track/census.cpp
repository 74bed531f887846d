#include "track/census.h"

#include <netinet/in.h>

#include <algorithm>
#include <numeric>
#include <optional>

#include "track/wrappings.h"
#include "wire/decode.h"
#include "wire/infiniband/crc.h"
#include "wire/neighbour.h"

namespace rdmascope {
namespace {

/// These only supply hints, so passing them loses no result.
constexpr std::size_t most_remembered_pairs = 65'536;
constexpr std::size_t most_remembered_ports = 256;
constexpr std::uint32_t most_repairs = 256;

std::optional<IcmpError::Kind> icmp_error_kind(bool ipv4, std::uint8_t type, std::uint8_t code) {
  using Kind = IcmpError::Kind;
  if (ipv4 ? type == 3 && code == 4 : type == 2) return Kind::too_big;
  if (type == (ipv4 ? 11 : 3)) return Kind::time_exceeded;
  if (type != (ipv4 ? 3 : 1)) return std::nullopt;
  if (code == (ipv4 ? 3 : 4)) return Kind::port_unreachable;
  return code == (ipv4 ? 13 : 1) ? Kind::prohibited : Kind::unreachable;
}

}  // namespace

void RdmaTally::add_to(Census& census, Totals& totals) const {
  census.mirrored_packets += mirrored_;
  for (std::size_t carrier = 0; carrier < census.carriers.size(); ++carrier) {
    for (const CrcStatus icrc : {CrcStatus::bad, CrcStatus::good, CrcStatus::unverified}) {
      const auto [whole, cut] = counts_[carrier][static_cast<int>(icrc)];
      census.carriers[carrier] += whole + cut;
      census.cut_packets += cut;
      totals.icrc_good += icrc == CrcStatus::good ? whole + cut : 0;
      totals.icrc_unchecked += icrc == CrcStatus::unverified ? whole + cut : 0;
    }
  }
}

void CensusTaker::note_odd_time(const Packet& packet) {
  Span& span = census_.span;
  if (span.empty()) span = {packet.moment(), packet.moment()};
  if (packet.time < stepped_back_.value_or(span.last.time)) ++census_.backward_steps;
  span.first.time = std::min(span.first.time, packet.time);
  span.last = {packet.frame, std::max(span.last.time, packet.time)};
  stepped_back_ = packet.time < span.last.time ? std::optional{packet.time} : std::nullopt;
}

void CensusTaker::on_frames_in_order(std::span<const Packet> packets) {
  std::size_t done = 0;
  do {
    on_frame(packets[done++]);
  } while (stepped_back_ && done < packets.size());
  if (done == packets.size()) return;
  census_.kinds[static_cast<int>(packets[0].kind)] += packets.size() - done;
  census_.span.last = packets.back().moment();
}

Census CensusTaker::describe(Totals& totals) const {
  totals.frames = std::accumulate(census_.kinds.begin(), census_.kinds.end(), std::uint64_t{0});
  return census_;
}

void CensusTaker::start_window() {
  census_ = {};
  stepped_back_.reset();
  repairs_tried_ = 0;
}

void CensusTaker::on_other(const Packet& packet) {
  if (packet.too_deep) output_.reached(nesting_limit, packet.moment());
  if (packet.kind == PacketKind::pfc) ++output_.totals.pfc_frames;
  if (packet.kind == PacketKind::pause) ++output_.totals.pause_frames;
  if (packet.kind == PacketKind::rdma_no_bth) note_faults(packet, no_stream);
  if (packet.kind != PacketKind::tcp) note_wrapping(packet);
  if (packet.kind == PacketKind::other || packet.ip_protocol == IPPROTO_ICMPV6)
    note_neighbours(packet);
  if (packet.kind != PacketKind::tcp && packet.kind != PacketKind::ip) return;

  auto& seen = census_.other_traffic;
  if (const HostPair hosts{packet.src, packet.dst};
      seen.size() < most_remembered_pairs || seen.contains(hosts)) {
    OtherTraffic& traffic = seen[hosts];
    traffic.span.include(packet.moment());
    traffic.vlan = packet.cooked ? std::nullopt : std::optional{packet.vlan};
    traffic.ttl = packet.ttl;
  }
  if (packet.ip_protocol == IPPROTO_ICMP || packet.ip_protocol == IPPROTO_ICMPV6) note_icmp(packet);
}

void CensusTaker::note_wrapping(const Packet& packet) {
  auto& ports = census_.udp_ports;
  if (const auto wrapping = undecoded_wrapping(packet)) {
    census_.undecoded[*wrapping].add(packet.moment());
  } else if (packet.kind == PacketKind::ip && packet.ip_protocol == IPPROTO_UDP &&
             (ports.size() < most_remembered_ports || ports.contains(packet.dst_port))) {
    ++ports[packet.dst_port];
  }
}

void CensusTaker::note_neighbours(const Packet& packet) {
  const std::optional<NeighbourMessage> message = read_neighbour_message(packet);
  if (!message) return;
  auto& known = census_.neighbours;
  const auto has_room_for = [&](const Address& address) {
    return address.is_set() && (known.size() < most_remembered_pairs || known.contains(address));
  };
  if (has_room_for(message->sought)) known[message->sought].unanswered.add(packet.moment());
  if (!has_room_for(message->owner)) return;
  Neighbour& owner = known[message->owner];
  if (owner.mac != message->mac) {
    owner.former_mac = std::exchange(owner.mac, message->mac);
    owner.since = packet.moment();
  }
  owner.interface = packet.interface;
  owner.vlan = packet.vlan;
  owner.unanswered = {};
}

void CensusTaker::note_icmp(const Packet& packet) {
  constexpr std::uint32_t header_size = 8;
  const Bytes message = packet.from(packet.transport_at);
  if (message.size() <= header_size || census_.icmp_errors.size() >= most_remembered_pairs) return;
  const auto kind = icmp_error_kind(packet.ip_protocol == IPPROTO_ICMP, message[0], message[1]);
  if (!kind) return;
  const auto length = static_cast<std::uint32_t>(message.size() - header_size);
  const Packet quoted = decode(
      {.data = &message[header_size], .captured_length = length, .link_type = LinkType::raw_ip});
  if (quoted.carrier != Carrier::roce_v2) return;
  census_.icmp_errors[{quoted.src, quoted.dst}] = {*kind, packet.src, packet.moment()};
}

void CensusTaker::note_faults(const Packet& packet, StreamId stream) {
  if (packet.recognised_by_content) census_.other_ports[packet.dst_port].add(packet.moment());
  if (packet.damaged()) note_bad_crc(packet, stream);
  if (packet.defect != Defect::none) {
    ++output_.totals.malformed_packets;
    const std::pair key{packet.src, packet.defect};
    if (census_.defects.size() < faulty_sender_limit.value || census_.defects.contains(key)) {
      census_.defects[key].add(packet.moment());
    } else {
      output_.reached(faulty_sender_limit, packet.moment());
    }
  } else if (packet.cut && (packet.headers_cut || packet.kind == PacketKind::rdma_no_bth)) {
    census_.unreadable.add(packet.moment());
  }
}

void CensusTaker::note_bad_crc(const Packet& packet, StreamId stream) {
  const bool icrc = packet.icrc == CrcStatus::bad;
  output_.totals.icrc_bad += icrc ? 1 : 0;
  output_.totals.vcrc_bad += packet.vcrc == CrcStatus::bad ? 1 : 0;
  const HostPair hosts{packet.src, packet.dst};
  if (census_.bad_crcs.size() >= faulty_sender_limit.value && !census_.bad_crcs.contains(hosts)) {
    output_.reached(faulty_sender_limit, packet.moment());
    return;
  }
  BadCrcs& bad = census_.bad_crcs[hosts];
  (icrc ? bad.icrc : bad.vcrc).add(packet.moment());
  if (stream != no_stream && bad.streams.size() < 64 &&
      std::find(bad.streams.begin(), bad.streams.end(), stream) == bad.streams.end()) {
    bad.streams.push_back(stream);
  }
  if (icrc && bad.repairs_tried < 4 && repairs_tried_ < most_repairs) {
    ++bad.repairs_tried;
    ++repairs_tried_;
    if (const auto port = port_that_repairs_icrc(packet)) {
      ++bad.repairs_found;
      bad.original_port = *port;
    }
  }
}

}  // namespace rdmascope
