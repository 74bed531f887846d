// Like events on the connections between two hosts make one finding.
#pragma once

#include <map>
#include <optional>
#include <tuple>
#include <type_traits>
#include <vector>

#include "rules/rule.h"

namespace rdmascope {

/// One direction of an iWARP connection.
struct IwarpSender {
  const IwarpSide* side;
  const IwarpSide* peer;
};

/// Never empty. All are from one host to one other.
using IwarpSenders = std::vector<IwarpSender>;

/// Groups directions by their hosts and by what `key_of` gives, an optional. It leaves out those
/// for which that is absent.
template <typename KeyOf>
std::vector<IwarpSenders> group_iwarp_senders(const Facts& facts, KeyOf key_of) {
  using Key = typename std::invoke_result_t<KeyOf, IwarpSender>::value_type;
  std::map<std::tuple<Address, Address, Key>, IwarpSenders> groups;
  for (const IwarpConnectionFacts& connection : facts.iwarp.connections) {
    for (int from = 0; from < 2; ++from) {
      const IwarpSender sender{&connection.sides[from], &connection.sides[1 - from]};
      if (const auto key = key_of(sender)) {
        groups[{sender.side->host, sender.peer->host, *key}].push_back(sender);
      }
    }
  }
  std::vector<IwarpSenders> result;
  result.reserve(groups.size());
  for (auto& entry : groups) result.push_back(std::move(entry.second));
  return result;
}

/// By hosts alone, the directions whose sending side passes `test`.
template <typename Test>
std::vector<IwarpSenders> iwarp_senders_with(const Facts& facts, Test test) {
  return group_iwarp_senders(facts, [&](IwarpSender sender) {
    return test(*sender.side) ? std::optional<bool>{true} : std::nullopt;
  });
}

/// A finding about what these directions sent.
Finding about_senders(const Verdicts& out, const IwarpSenders& senders);
/// A finding about the traffic that they answered or refused.
Finding about_their_peers(const Verdicts& out, const IwarpSenders& senders);
/// The sum of their TCP trouble.
TcpTrouble tcp_trouble_of(const IwarpSenders& senders);

}  // namespace rdmascope
