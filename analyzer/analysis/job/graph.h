// A job's members and the connections between them, while it is being rebuilt.
#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <vector>

#include "analysis/job/connections.h"
#include "analysis/job/job_facts.h"
#include "analysis/job/periods.h"

namespace rdmascope::job {

/// The capture point nearest to a link's sender. Only time spent beyond it can be measured.
enum class Vantage : std::uint8_t { receiver, between, sender };

/// A connection, with its place in the job.
struct Link : Connection {
  MemberId from = 0;
  MemberId to = 0;
  /// The ranks that may be its receiver; more than one only in an all-to-all.
  std::vector<std::uint32_t> to_ranks;
  /// The captures that show it.
  std::vector<std::uint32_t> views;
  std::uint32_t clock = 0;
  Period watched;
  Vantage vantage = Vantage::receiver;
  /// The length of its island's window.
  Nanos job_time = 0;

  /// By transfer, when the sender had all the input that it needed for it.
  std::vector<Nanos> due;
  /// False where those may be too late, because input that merely came first seems to be needed.
  bool due_is_firm = false;
  /// By transfer, when the sender of an all-to-all had all that any order of its rounds can need.
  /// The latest of all times if that cannot be told.
  std::vector<Nanos> surely_due;
  /// By transfer, when the sender of a ring or an all-to-all had received more than it had sent
  /// before it. The latest of all times if it never had, or if that cannot be told.
  std::vector<Nanos> overtaken;
  /// Like `due`, for the first open transfer, if that input has come.
  std::optional<Nanos> next_due;
  /// How many of its transfers precede the last collective; negative if that began before them.
  std::int64_t before_last_collective = 0;
  /// How many transfers it had in the collective before that, if all of that one was seen.
  std::optional<std::int64_t> in_previous_collective;
  /// It had a call open in the middle of the last compute gap.
  bool called_ahead = false;
  /// When the last collective among its neighbours began.
  Nanos last_collective = 0;
  Nanos late_sender = 0;
  Nanos late_receiver = 0;
  Nanos network = 0;

  bool is_indexed() const { return earlier.has_value(); }
  bool is_open() const { return served < transfers.size(); }
  std::int64_t in_last_collective() const {
    return static_cast<std::int64_t>(served) - before_last_collective;
  }
};

/// Members that are connected, and whose packets are timed by one clock.
struct Island {
  struct Party {
    MemberId member = 0;
    std::vector<Link*> in;
    std::vector<Link*> out;
    /// All its connections are on this island, and reliably seen.
    bool judged = false;
    /// The time in which all its links were watched and the job was running.
    Period window;
  };
  std::vector<Party> parties;
  std::vector<Link*> links;
  Shape shape = Shape::mixed;
  /// The time in which all its links were watched and the job was running.
  Period window;
  Nanos clock_error = 0;
  /// It is a tree whose hosts may have several ranks each, so that some have more steps to do.
  bool hides_hops = false;

  std::size_t judged_count() const { return std::ranges::count_if(parties, &Party::judged); }
  /// Whether all its parties run the same program.
  bool is_symmetric() const { return shape == Shape::ring || shape == Shape::all_to_all; }
  /// Whether too few of a ring or an all-to-all are in view to show when they all compute.
  bool is_glimpse() const {
    return is_symmetric() && judged_count() < std::min<std::size_t>(parties.size(), 3);
  }
  bool is_leaf(const Party& party) const {
    return shape == Shape::tree && std::ranges::all_of(party.in, [&](const Link* link) {
             return link->from == party.in[0]->from;
           });
  }
};

struct Graph {
  Job job;
  std::vector<Link> links;
  /// By member, the least member that it is connected with, by whatever way.
  std::vector<MemberId> parts;

  /// Whether two members seem to be NICs of one host.
  bool may_share_host(MemberId a, MemberId b) const;
};

/// Finds one job's members, ranks and shape.
Graph graph_of(std::vector<Connection> connections, std::size_t captures);
/// Sorts connections into jobs, the largest first.
std::vector<Graph> find_jobs(std::vector<Connection> connections, std::size_t captures);
/// Finds what the captures show of each link and member.
void apply_views(Graph& graph, std::span<const View> views);
std::vector<Island> islands_of(Graph& graph, std::span<const View> views);

}  // namespace rdmascope::job
