// A collective job as its packets show it. Rules and reports read these.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.h"
#include "model/observation.h"
#include "wire/address.h"

namespace rdmascope::job {

/// One capture of a job.
struct View {
  /// Printable.
  std::string name;
  /// Captures that are joined by shared packets have the same clock, named by the first of them.
  std::uint32_t clock = 0;
  /// How far its own clock was ahead of that one at its start, and how fast it gained.
  Nanos offset = 0;
  double drift = 0;
  /// A bound on the error of `offset`.
  Nanos error = 0;
  /// The same against the captures with which it shares packets.
  Nanos local_error = 0;
  /// The times of its first and last frames of any kind, on the common clock.
  Nanos start = 0;
  Nanos end = 0;
  std::uint64_t frames = 0;
  /// Frames that another capture had shown already.
  std::uint64_t shared_frames = 0;
  /// The pairs of hosts whose RDMA it shows, the lesser address first. Not kept for a lone capture.
  std::set<HostPair> pairs;
};

/// An index into Job::members.
using MemberId = std::uint32_t;

/// What the wire shows as one party: a rank with its NICs, or the ranks that share a NIC.
struct Member {
  std::vector<Address> hosts;
  /// Empty if no record names it.
  std::vector<std::uint32_t> ranks;
  /// All that it sends and receives is in view, so its waiting can be told from its lateness.
  bool in_view = false;
  /// The capture missed too much of one of its connections.
  bool is_patchy = false;
  std::uint64_t bytes_sent = 0;
  /// The time for which it alone, or with few others, kept the job waiting, if that can be told.
  std::optional<Nanos> late;
};

/// All connections from one rank to another.
struct Edge {
  MemberId from = 0;
  MemberId to = 0;
  std::optional<std::uint32_t> from_rank;
  std::optional<std::uint32_t> to_rank;
  std::uint32_t connections = 0;
  std::uint64_t transfers = 0;
  std::uint64_t bytes = 0;
  // Within collectives, as means over its connections: a call was open and no data came; data was
  // due and no call came; data was on its way.
  Nanos late_sender = 0;
  Nanos late_receiver = 0;
  Nanos network = 0;
};

/// The traffic between two compute gaps.
struct Collective {
  Nanos start = 0;
  Nanos end = 0;
  std::uint64_t bytes = 0;
  /// The most transfers on one connection.
  std::uint32_t steps = 0;
  std::uint32_t senders = 0;
};

/// Whom a verdict is about.
struct Suspect {
  std::vector<MemberId> members;
  /// Set only if the wire singles out one rank.
  std::optional<std::uint32_t> rank;
  std::vector<StreamId> streams;
  Span span;
  std::vector<FrameNumber> frames;
};

/// One that stands out from its peers. Whether that costs enough to matter is for the rule to say.
struct Straggler : Suspect {
  enum class Kind : std::uint8_t {
    slow_host,
    /// With two members, the path between them.
    slow_link,
    /// The waits lead to a member that is not in view.
    out_of_view,
    /// Its lateness is no greater than the clocks' error.
    within_clock_error,
    /// A slow link, or a queue at the port of a member that is not in view.
    link_out_of_view,
  };
  Kind kind = Kind::slow_host;
  bool is_of_link() const { return kind == Kind::slow_link || kind == Kind::link_out_of_view; }
  Nanos cost = 0;
  /// The time over which `cost` arose.
  Nanos out_of = 0;
  /// How often it was late, or how many transfers were slow.
  std::uint64_t times = 0;
  /// Its usual lateness, or the usual time of its transfers.
  Nanos usual = 0;
  /// The time for which the next latest member held the job up, or the time of like transfers
  /// elsewhere.
  Nanos peers = 0;
  /// It was compared with few members, on few occasions, or with hosts that have unlike work.
  bool weakly_compared = false;
};

/// One member's wait for another when the capture ends.
struct Wait {
  enum class For : std::uint8_t { data, call, ack };
  MemberId waiter = 0;
  MemberId awaited = 0;
  For what = For::data;
};

/// The job ends part-way through a collective. Only a long silence makes that a hang.
struct Standstill : Suspect {
  enum class Kind : std::uint8_t {
    /// Its NIC acknowledged packets after its last output.
    stopped_process,
    /// It waits for nobody, and nothing was sent to it later that would test its NIC.
    stopped,
    /// With two members, either of them or the path between.
    unreachable,
    out_of_view,
    /// Several members fit equally well.
    ambiguous,
    /// Nothing shows for certain that more was to come.
    perhaps_finished,
  };
  Kind kind = Kind::stopped;
  /// From the job's last progress to the end of the capture.
  Nanos silence = 0;
  /// The longest that the job had stood still before, with a call open, and then gone on.
  Nanos longest_earlier_wait = 0;
  std::vector<Wait> waits;

  bool is_untraced() const { return kind >= Kind::out_of_view; }
};

/// What a member was doing, for the chart of ranks against time.
struct Activity {
  enum class Kind : std::uint8_t { sending, late };
  MemberId member = 0;
  Kind kind = Kind::sending;
  Nanos start = 0;
  Nanos end = 0;
};

enum class Shape : std::uint8_t { pair, ring, tree, all_to_all, mixed };
inline constexpr std::string_view shape_names[] = {"pair", "ring", "tree", "all-to-all", "mixed"};

enum class Numbering : std::uint8_t {
  /// The records name the ranks.
  ranks,
  /// Ranks are only positions, because the snap length cut the records.
  cut,
  /// The same, because several communicators number their ranks differently.
  conflicting,
};

struct Job {
  std::vector<Member> members;
  std::vector<Edge> edges;
  Shape shape = Shape::mixed;
  Numbering numbering = Numbering::ranks;
  /// There are signs of further ranks or hops within the hosts, which the network does not show.
  bool hides_ranks = false;
  /// The versions whose layout the records have; empty if they were cut.
  std::string_view versions;
  /// "little-endian", "big-endian", or empty if no immediate shows it.
  std::string_view immediate;
  Nanos start = 0;
  Nanos end = 0;
  std::vector<Collective> collectives;
  std::vector<Straggler> stragglers;
  std::optional<Standstill> standstill;
  std::vector<Activity> activities;

  bool is_wholly_in_view() const { return std::ranges::all_of(members, &Member::in_view); }
};

struct JobFacts {
  /// The one with the most transfers first.
  std::vector<Job> jobs;
  /// May be empty for a lone capture.
  std::vector<View> views;
  /// Older messages were forgotten, to bound memory.
  bool trimmed = false;
};

}  // namespace rdmascope::job
