#include "track/subnet/transactions.h"

#include <utility>

namespace rdmascope {
namespace {

constexpr std::size_t most_pending = 32'768;

template <typename Map>
MadCounts* counts_in(Map& map, const typename Map::key_type& key, TrackerOutput& output,
                     Moment moment) {
  if (const auto found = map.find(key); found != map.end()) return &found->second;
  return has_room(map, output, moment) ? &map[key] : nullptr;
}

}  // namespace

Transactions::Key Transactions::key_of(const Datagram& datagram) {
  std::uint64_t subject =
      std::uint64_t{datagram.management_class()} << 32 | std::uint64_t{datagram.attribute()} << 16;
  std::uint64_t route_digest = 0;
  if (!datagram.is_directed()) {
    subject |= datagram.is_response() ? datagram.dlid() : datagram.slid();
  } else if (const std::optional<DirectedRoute> route = datagram.route()) {
    for (const std::uint8_t exit : route->exits) route_digest = route_digest * 257 + exit;
  }
  return {datagram.transaction_id(), subject, route_digest};
}

template <typename Count>
void Transactions::count(const Datagram& datagram, Count add) {
  const MadTopic topic = datagram.topic();
  if (MadCounts* counts = counts_in(model_.traffic, topic, output_, datagram.moment())) {
    ++counts->packets;
    add(*counts);
  }
  if (datagram.is_directed()) return;
  std::pair ends{datagram.slid(), datagram.dlid()};
  if (datagram.is_response()) std::swap(ends.first, ends.second);
  const MadTopic family{topic.management_class, 0, topic.oui};
  if (MadCounts* counts =
          counts_in(model_.queries, {ends.first, ends.second, family}, output_, datagram.moment()))
    add(*counts);
}

bool Transactions::on_request(const Datagram& datagram, const MadRequest& request) {
  if (recent_.size() >= most_pending) older_ = std::exchange(recent_, {});
  const bool is_repeat = !recent_.insert_or_assign(key_of(datagram), request).second;
  count(datagram, [&](MadCounts& counts) { ++(is_repeat ? counts.repeats : counts.requests); });
  return is_repeat;
}

std::optional<MadRequest> Transactions::on_response(const Datagram& datagram) {
  const Key key = key_of(datagram);
  std::optional<MadRequest> request;
  for (auto* pending : {&older_, &recent_}) {
    if (const auto found = pending->find(key); found != pending->end()) {
      request = found->second;
      pending->erase(found);
    }
  }
  count(datagram, [&](MadCounts& counts) {
    counts.answered += request ? 1 : 0;
    counts.refused += datagram.failed() ? 1 : 0;
  });
  return request;
}

void Transactions::on_other(const Datagram& datagram) {
  count(datagram, [](MadCounts&) {});
}

}  // namespace rdmascope
