// A job's members and the connections between them, while it is being rebuilt.
#pragma once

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
  /// The same for the first open transfer, if that input has come.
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

  bool is_open() const { return served < transfers.size(); }
};

/// Members that are connected, and whose packets are timed by one clock.
struct Island {
  struct Party {
    MemberId member = 0;
    std::vector<Link*> in;
    std::vector<Link*> out;
    /// All its connections are on this island, and reliably seen.
    bool judged = false;
  };
  std::vector<Party> parties;
  std::vector<Link*> links;
  Shape shape = Shape::mixed;
  /// The time in which all its links were watched and the job was running.
  Period window;
  Nanos clock_error = 0;
};

struct Graph {
  Job job;
  std::vector<Link> links;
  /// By member, the least member that it is connected with, by whatever way.
  std::vector<MemberId> parts;
};

/// Finds one job's members, ranks and shape.
Graph graph_of(std::vector<Connection> connections, std::size_t captures);
/// Sorts connections into jobs, the largest first.
std::vector<Graph> find_jobs(std::vector<Connection> connections, std::size_t captures);
/// Finds what the captures show of each link and member.
void apply_views(Graph& graph, std::span<const View> views);
std::vector<Island> islands_of(Graph& graph, std::span<const View> views);

}  // namespace rdmascope::job
