// A storage command, the same for every protocol, once its end is known.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/time.h"
#include "model/observation.h"

namespace rdmascope::storage {

enum class Protocol : std::uint8_t { nvme, nfs };

/// By Protocol.
inline constexpr std::string_view protocol_keys[] = {"nvme", "nfs"};
inline constexpr std::string_view protocol_titles[] = {"NVMe-oF", "NFS"};

/// Each one is a constant, so it is known by its address.
struct Operation {
  enum Kind : std::uint8_t {
    ordinary,
    /// The work behind it has no fixed size, as with a flush or setting up a session.
    lengthy,
    /// It stays open until the target has something to tell.
    open_ended,
  };
  std::string_view name;
  Kind kind = ordinary;
  /// Hosts use it to find out what the target supports, so a refusal is an answer.
  bool probes = false;
  /// Its failure refuses the connection.
  bool connects = false;
};

enum class Outcome : std::uint8_t {
  succeeded,
  failed,
  unanswered,
  /// An event request that the target has not had reason to answer.
  open,
  /// A gap or a cut hides its end.
  unknown,
};

/// By Outcome.
inline constexpr std::string_view outcome_keys[] = {"succeeded", "failed", "unanswered", "open",
                                                    "unknown"};

enum class Party : std::uint8_t { network, target, initiator };

/// By Party.
inline constexpr std::string_view party_keys[] = {"network", "target", "initiator"};

/// Who held a command, or several, for how long.
struct TimeSplit {
  Nanos network = 0;
  Nanos target = 0;
  Nanos initiator = 0;
  /// Of the network's time, what went on resending lost packets.
  Nanos loss = 0;
  /// Of the hosts' time, what went on waiting after an RNR NAK.
  Nanos rnr = 0;

  Nanos of(Party party) const {
    return party == Party::network ? network : party == Party::target ? target : initiator;
  }
  Party holder() const {
    if (target >= network && target >= initiator) return Party::target;
    return network >= initiator ? Party::network : Party::initiator;
  }
  Nanos total() const {
    Nanos sum = network;
    add_time(sum, target);
    add_time(sum, initiator);
    return sum;
  }
  void add(const TimeSplit& other) {
    add_time(network, other.network);
    add_time(target, other.target);
    add_time(initiator, other.initiator);
    add_time(loss, other.loss);
    add_time(rnr, other.rnr);
  }
};

/// Where an NVMe read or write starts.
struct BlockAddress {
  std::uint64_t block = 0;
  std::uint32_t namespace_id = 0;
};

/// Stands for the status of a reply that is encrypted.
inline constexpr std::uint32_t hidden_status = UINT32_MAX;

struct Command {
  const Operation* operation = nullptr;
  /// The command's first packet, and the last one of its completion or else of itself.
  Span span;
  /// Absent unless it completed and the capture shows enough to time it.
  std::optional<TimeSplit> time;
  std::optional<BlockAddress> address;
  /// The stream that carried the command.
  StreamId stream = no_stream;
  /// The NVMe command identifier, or the RPC's XID.
  std::uint32_t id = 0;
  /// Of a completed command; 0 is success.
  std::uint32_t status = 0;
  std::uint32_t bytes = 0;
  /// The commands outstanding on its queue once it had been sent, itself included.
  std::uint32_t queue_depth = 0;
  Protocol protocol = Protocol::nvme;
  Outcome outcome = Outcome::unknown;
  /// An NFS server sent it to its client.
  bool callback = false;

  bool completed() const { return outcome == Outcome::succeeded || outcome == Outcome::failed; }
  /// As the initiator saw it, if the command is timed; else as the tap did.
  Nanos latency() const { return time ? time->total() : span.duration(); }
};

}  // namespace rdmascope::storage
