#include "rules/storage/held_commands.h"

#include <algorithm>
#include <cmath>

namespace rdmascope::storage {
namespace {

/// A party with less of the time than this is not singled out.
constexpr double deciding_share = 0.6;

bool is_most(Nanos part, Nanos whole) {
  return static_cast<double>(part) >= deciding_share * static_cast<double>(whole);
}

/// The losses that the capture shows on a pair's streams.
struct SeenLosses {
  std::uint64_t events = 0;
  Span span;
  /// How long the pair's retry timers wait.
  std::vector<Nanos> timers;
};

SeenLosses losses_of(const PairFacts& pair, const Facts& facts) {
  const auto is_own = [&](StreamId id) { return std::ranges::binary_search(pair.streams, id); };
  SeenLosses seen;
  for (const StreamLosses& losses : facts.transport.losses) {
    if (!is_own(losses.stream)) continue;
    for (const auto& [cause, tally] : losses.by_cause) {
      if (cause == LossCause::receiver_not_ready || cause == LossCause::reordered) continue;
      seen.events += tally.events.count;
      seen.span.include(tally.events.span);
      if (cause >= LossCause::timeout_data_lost) seen.timers.push_back(tally.longest_wait);
    }
  }
  for (const IwarpConnectionFacts& connection : facts.iwarp.connections) {
    for (const IwarpSide& side : connection.sides) {
      if (!is_own(side.stream)) continue;
      seen.events += side.tcp.resends.count;
      seen.span.include(side.tcp.resends.span);
    }
  }
  for (const Connection& connection : facts.transport.connections) {
    if (is_own(connection.client_stream) && connection.ack_timeout != 0)
      seen.timers.push_back(Nanos{4'096} << (connection.ack_timeout & 31));
  }
  return seen;
}

/// A lone completion that is lost before the tap, and resent by a timer, looks like a late one.
bool may_be_lost_completions(const CommandTally& held, const SeenLosses& losses) {
  const double hold = to_seconds(held.worst.latency());
  const auto fits = [&](Nanos timer) {
    return hold >= 0.8 * to_seconds(timer) && hold <= 2.2 * to_seconds(timer);
  };
  return held.count <= 3 * losses.events && std::ranges::any_of(losses.timers, fits);
}

void blame_target(const PairKey& key, const CommandTally& held, const SeenLosses& losses,
                  const Verdicts& out, Finding& finding) {
  const std::string target = out.host(key.target);
  const bool not_ready = is_most(held.time.rnr, held.time.target);
  if (!not_ready && may_be_lost_completions(held, losses)) {
    finding.confidence = Confidence::medium;
    finding.blame = fmt::format(
        "{0} or the network. These hosts lose packets, and the commands took about as long as "
        "their retry timer, so completions may have been lost before the capture point. A capture "
        "on {0} would tell.",
        target);
    finding.advice = "Remove the loss first, and then measure again.";
    return;
  }
  finding.blame_host(key.target);
  if (not_ready) {
    finding.blame = fmt::format("The target {}, which had no receive buffer for them.", target);
    finding.advice = "Give the target more receive buffers, or the initiators shorter queues.";
    return;
  }
  finding.is_root = true;
  finding.blame =
      fmt::format("The target {}: its disks or its software, and not the network.", target);
  finding.advice = target_advice(key, out);
}

void blame_path(const PairKey& key, const PairFacts& pair, const CommandTally& held,
                const SeenLosses& losses, const Verdicts& out, Finding& finding) {
  finding.blame_network({key.initiator, key.target});
  const std::string path =
      fmt::format("The network between {} and {}", out.host(key.initiator), out.host(key.target));
  if (is_most(held.time.loss, held.time.network)) {
    finding.blame = path + ", which lost packets.";
    finding.advice =
        "Find where the packets are dropped: read the discard and CRC counters of each port on the "
        "path, and check that this traffic is on a lossless priority.";
    if (losses.events != 0 && losses.span.first.time <= held.span.last.time + second / 10 &&
        losses.span.last.time >= held.span.first.time)
      return;
    finding.confidence = Confidence::medium;
    finding.summary +=
        " That loss is inferred: targets send a completion together with its data, so one that "
        "comes long after was probably lost before the capture point and resent.";
    return;
  }
  finding.summary += fmt::format(
      " Round trips from the capture point took up to {} to the target and {} to the initiator.",
      human_duration(pair.to_target.most), human_duration(pair.to_initiator.most));
  finding.blame = path + ", and not the disks.";
  finding.advice =
      "Look for what delays packets on the path: its length, a full queue, pauses, or a link that "
      "these transfers fill. If the link is full, a lower queue depth gives the same throughput "
      "with less latency.";
}

}  // namespace

Nanos duration_threshold(const Verdicts& out, std::string_view name) {
  constexpr double longest_s = 1e8;
  return std::llround(std::clamp(out.threshold(name), 0.0, longest_s) * second);
}

Finding finding_about(const PairKey& key, const PairFacts& pair, const Verdicts& out) {
  Finding finding = out.about(key.initiator, key.target, pair.streams);
  const auto protocol = static_cast<int>(key.protocol);
  finding.subject = fmt::format("{} → {}  {}", out.host(key.initiator), out.host(key.target),
                                protocol_titles[protocol]);
  finding.variant = protocol_keys[protocol];
  finding.evidence["protocol"] = protocol_keys[protocol];
  return finding;
}

std::string command_text(const Command& command) {
  return fmt::format("{}{} in frame {}", command.operation->name,
                     command.bytes != 0 ? " of " + human_bytes(command.bytes) : "",
                     command.span.first.frame);
}

std::string latency_filter(Nanos least) {
  // A display filter takes no exponent.
  std::string seconds = fmt::format("{}.{:09}", least / second, least % second);
  seconds.erase(std::max(seconds.find_last_not_of('0'), seconds.find('.') + 1) + 1);
  return "rdma.storage.latency >= " + seconds;
}

std::string within_span(const std::string& filter, const Finding& finding) {
  return fmt::format("{} && frame.number >= {} && frame.number <= {}", filter,
                     finding.span.first.frame, finding.span.last.frame);
}

std::string target_advice(const PairKey& key, const Verdicts& out) {
  return fmt::format(
      "On {}, check the latency of the disks behind the {} (iostat -x 1), its kernel log and its "
      "CPU load{}.",
      out.host(key.target), key.protocol == Protocol::nfs ? "export" : "namespace",
      key.protocol == Protocol::nfs ? ", and whether all nfsd threads are busy" : "");
}

void blame_holder(const PairKey& key, const PairFacts& pair, const CommandTally& held,
                  const Facts& facts, const Verdicts& out, Finding& finding) {
  const TimeSplit& time = held.time;
  const Nanos total = time.total();
  const auto share = [&](Nanos part) { return percent(to_seconds(part), to_seconds(total)); };
  finding.summary += fmt::format(
      " Of {} time, {} was spent in the target, {} in the network and {} "
      "in the initiator.",
      held.count == 1 ? "its" : "their", share(time.target), share(time.network),
      share(time.initiator));
  if (time.loss >= total / 10)
    finding.summary += fmt::format(" Waiting for lost packets took {}.", share(time.loss));
  if (time.rnr >= total / 10)
    finding.summary += fmt::format(" Waiting after RNR NAKs took {}.", share(time.rnr));
  for (const auto& [name, part] : {std::pair{"network_s", time.network},
                                   {"target_s", time.target},
                                   {"initiator_s", time.initiator},
                                   {"loss_s", time.loss},
                                   {"rnr_s", time.rnr}}) {
    finding.evidence[name] = to_seconds(part);
  }

  const Party holder = time.holder();
  if (!is_most(time.of(holder), total)) {
    finding.blame = "No single party held these commands for most of their time.";
  } else if (holder == Party::target) {
    blame_target(key, held, losses_of(pair, facts), out, finding);
  } else if (holder == Party::network) {
    blame_path(key, pair, held, losses_of(pair, facts), out, finding);
  } else {
    const bool not_ready = is_most(time.rnr, time.initiator);
    finding.is_root = !not_ready;
    finding.blame_host(key.initiator);
    finding.blame = fmt::format("The initiator {}, which {}.", out.host(key.initiator),
                                not_ready ? "had no receive buffer for the completions"
                                          : "was slow to hand over the data to be written");
    finding.advice = not_ready ? "Check the initiator's CPU load, and that it posts a receive for "
                                 "each command."
                               : "Check the initiator's NIC, its PCIe link and its memory: "
                                 "on-demand paging or a busy IOMMU delay READ responses.";
  }
}

void combine_times(Json& whole, const Json& part) {
  for (const char* sum : {"network_s", "target_s", "initiator_s", "loss_s", "rnr_s"}) {
    if (part.contains(sum)) whole[sum] = whole.value(sum, 0.0) + part.value(sum, 0.0);
  }
  for (const char* most : {"latency_max_s", "wait_s"}) {
    if (part.contains(most)) whole[most] = std::max(whole.value(most, 0.0), part.value(most, 0.0));
  }
}

std::string why_commands_unknown(const StorageFacts& storage) {
  std::uint64_t known = 0;
  std::uint64_t unknown = 0;
  std::uint64_t cut = 0;
  for (const auto& [key, pair] : storage.pairs) {
    known += pair.completed + pair.unanswered;
    unknown += pair.unknown;
    cut += pair.unknown_by_cut + pair.unreadable;
  }
  if (unknown == 0 || unknown * 100 < known) return {};
  return fmt::format("The capture does not show how {} of {} ended. {}", grouped(unknown),
                     counted(known + unknown, "storage command"),
                     2 * cut >= unknown
                         ? "Its snap length cut them: use 160 for NVMe-oF and 512 for NFS."
                         : "It lacks packets: capture both directions, with their ACKs, and use a "
                           "short snap length so that none are dropped.");
}

}  // namespace rdmascope::storage
