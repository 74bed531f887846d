#include "rules/incidents/suspects.h"

#include <doctest/doctest.h>

#include <functional>
#include <random>
#include <set>

namespace rdmascope::incidents {
namespace {

using HostNumbers = std::set<std::uint32_t>;
/// The mean number of losses from one host to another.
using MeanLosses = std::function<double(std::uint32_t src, std::uint32_t dst, std::mt19937&)>;

/// Hosts differ sixteenfold in how much they send, and a loss may bring a burst of others.
HostNumbers named_in_all_to_all(std::uint32_t hosts, unsigned seed, unsigned burst,
                                const MeanLosses& mean) {
  std::mt19937 random{seed};
  std::vector<DataRoute> routes;
  for (std::uint32_t src = 0; src < hosts; ++src) {
    const unsigned load = seed % 2 == 0 ? 4 : 1U << random() % 5;
    for (std::uint32_t dst = 0; dst < hosts; ++dst) {
      if (src == dst) continue;
      DataRoute& route = routes.emplace_back(
          DataRoute{Address::ipv4(src), Address::ipv4(dst), load * std::uint64_t{10'000}});
      if (const double expected = mean(src, dst, random) * load / 4; expected > 0)
        route.events.count = burst * std::poisson_distribution<std::uint64_t>{expected}(random);
    }
  }
  HostNumbers named;
  for (const Suspect& suspect : find_suspects(routes, /*by_rate=*/true))
    named.insert(static_cast<std::uint32_t>(suspect.host.low()));
  return named;
}

void for_each_amount_of_loss(
    const std::function<void(std::uint32_t, unsigned, unsigned, double)>& check) {
  unsigned seed = 0;
  for (const std::uint32_t hosts : {12, 32}) {
    for (const double mean : {0.01, 0.05, 0.2, 1.0, 20.0}) {
      for (const unsigned burst : {1, 1, 1, 1, 30, 30}) {
        CAPTURE(hosts);
        CAPTURE(mean);
        CAPTURE(burst);
        CAPTURE(seed);
        check(hosts, seed++, burst, mean);
      }
    }
  }
}

TEST_CASE("loss that no host's link causes names no host") {
  for_each_amount_of_loss([](std::uint32_t hosts, unsigned seed, unsigned burst, double mean) {
    CHECK(named_in_all_to_all(hosts, seed, burst, [&](auto, auto, auto&) { return mean; }).empty());
    const auto one_path_in_eight = [&](auto, auto, std::mt19937& random) {
      return random() % 8 == 0 ? mean : 0;
    };
    CHECK(named_in_all_to_all(hosts, seed, burst, one_path_in_eight).empty());
  });
}

TEST_CASE("two bad links are named, or with little traffic perhaps not, and never another") {
  for_each_amount_of_loss([](std::uint32_t hosts, unsigned seed, unsigned burst, double mean) {
    HostNumbers named = named_in_all_to_all(hosts, seed, burst, [&](auto src, auto dst, auto&) {
      return src == 3 || dst == 7 ? mean : 0;
    });
    if (mean >= 20) CHECK(named == HostNumbers{3, 7});
    named.erase(3);
    named.erase(7);
    CHECK(named.empty());
  });
}

TEST_CASE("a bad uplink names only hosts behind it, and never one alone") {
  for_each_amount_of_loss([](std::uint32_t hosts, unsigned seed, unsigned burst, double mean) {
    const std::uint32_t rack = hosts / 4;
    const HostNumbers named = named_in_all_to_all(
        hosts, seed, burst,
        [&](auto src, auto dst, auto&) { return src >= rack && dst < rack ? mean : 0; });
    CHECK(named.size() != 1);
    CHECK((named.empty() || *named.rbegin() < rack));
    if (mean >= 20) CHECK(named.size() == rack);
  });
}

}  // namespace
}  // namespace rdmascope::incidents
