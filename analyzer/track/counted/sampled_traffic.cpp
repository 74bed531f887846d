#include "track/counted/sampled_traffic.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "model/limits.h"
#include "wire/infiniband/opcode.h"
#include "wire/infiniband/syndrome.h"
#include "wire/multipath/delivery.h"

namespace rdmascope {
namespace {

Estimate estimate_from(const Packet& packet, std::uint64_t rate) {
  const Role role =
      packet.kind == PacketKind::rdma ? opcode_info(packet.opcode).role : Role::unknown;
  const bool is_nak = is_multipath(packet)
                          ? read_delivery(packet).role == DeliveryReport::Role::nack
                          : role == Role::acknowledge && !Syndrome{packet.syndrome}.is_ack();
  const bool marked = packet.carrier != Carrier::roce_v1 && packet.ecn() == Ecn::congested;
  return {.samples = 1,
          .packets = rate,
          .bytes = rate * packet.wire_length,
          .marked = marked ? rate : 0,
          .cnps = role == Role::cnp ? rate : 0,
          .naks = is_nak ? rate : 0,
          .span = {packet.moment(), packet.moment()}};
}

/// Whether `more` exceeds `less` by more than chance would make it.
bool is_clearly_more(const Estimate& more, const Estimate& less) {
  const auto variance = [](const Estimate& each) {
    const auto packets = static_cast<double>(each.packets);
    return each.samples == 0 ? 0 : packets * packets / static_cast<double>(each.samples);
  };
  return static_cast<double>(more.packets) - static_cast<double>(less.packets) >
         3 * std::sqrt(variance(more) + variance(less));
}

}  // namespace

bool SampledTraffic::add(const Address& agent, const sflow::Sample& sample) {
  const Packet& packet = *sample.packet;
  const HostPair hosts{packet.src, packet.dst};
  const Vantage vantage{agent, sample.source != sflow::no_port && sample.source == sample.output &&
                                   sample.source != sample.input};
  const ClassMarking marking = ClassMarking::of(packet);
  if (classes_ >= sampled_class_limit.value) {
    const auto views = pairs_.find(hosts);
    if (views == pairs_.end() || !views->second.contains(vantage) ||
        !views->second.at(vantage).classes.contains(marking))
      return false;
  }
  View& view = pairs_[hosts][vantage];
  const Estimate one = estimate_from(packet, sample.rate);
  view.whole.add(one);
  Estimate& of_class = view.classes[marking];
  classes_ += of_class.samples == 0 ? 1 : 0;
  of_class.add(one);
  return true;
}

/// That is usually the sender's own switch. Choosing for each pair would favour the lucky samples,
/// and treble the estimate where most pairs have one or two.
std::map<Address, SampledTraffic::Vantage> SampledTraffic::best_vantage_by_sender() const {
  std::map<std::pair<Address, Vantage>, std::uint64_t> packets;
  for (const auto& [hosts, views] : pairs_) {
    for (const auto& [vantage, view] : views) packets[{hosts.first, vantage}] += view.whole.packets;
  }
  std::map<Address, Vantage> best;
  for (const auto& [place, count] : packets) {
    Vantage& chosen = best.try_emplace(place.first, place.second).first->second;
    if (count > packets.at({place.first, chosen})) chosen = place.second;
  }
  return best;
}

const SampledTraffic::View* SampledTraffic::chosen_view(const Views& views, const Vantage& usual) {
  const auto found = views.find(usual);
  const View* at_usual = found != views.end() ? &found->second : nullptr;
  const View& fullest = std::ranges::max_element(views, {}, [](const auto& entry) {
                          return entry.second.whole.packets;
                        })->second;
  return is_clearly_more(fullest.whole, at_usual != nullptr ? at_usual->whole : Estimate{})
             ? &fullest
             : at_usual;
}

void SampledTraffic::estimate(SflowFacts& facts) const {
  const std::map<Address, Vantage> usual = best_vantage_by_sender();
  for (const auto& [hosts, views] : pairs_) {
    const View* view = chosen_view(views, usual.at(hosts.first));
    if (view == nullptr) continue;
    // A mark shows only beyond the switch that made it.
    const View& beyond = std::ranges::max_element(views, {}, [](const auto& entry) {
                           return entry.second.whole.marked;
                         })->second;
    for (const auto& [marking, sampled] : view->classes) {
      Estimate estimate = sampled;
      if (const auto there = beyond.classes.find(marking); there != beyond.classes.end()) {
        const double share =
            static_cast<double>(there->second.marked) / static_cast<double>(there->second.packets);
        estimate.marked = std::llround(share * static_cast<double>(estimate.packets));
      }
      facts.pairs[hosts].add(estimate);
      facts.classes[marking].add(estimate);
    }
  }
}

}  // namespace rdmascope
