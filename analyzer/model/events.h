// What trackers tell of a capture as they read it. An ordinary packet causes no event: its counts
// leave in a StreamProgress, once a second of packet time. Messages have a sink of their own.
#pragma once

#include <absl/container/inlined_vector.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <variant>

#include "model/fabric/congestion_facts.h"
#include "model/fabric/pause_facts.h"
#include "model/iwarp_facts.h"
#include "model/stream.h"
#include "model/transport_facts.h"

namespace rdmascope {

struct StreamOpened {
  StreamIdentity stream;
  Moment at;
};

/// The QP that answers a stream has been found.
struct StreamPaired {
  StreamId stream = 0;
  Pairing how = Pairing::inferred;
  std::uint32_t src_qp = 0;
  Moment at;
};

/// What a stream did since its last such event. It repeats who the stream is, so that any run of
/// events can be read alone.
struct StreamProgress {
  StreamIdentity stream;
  StreamStatus status;
  /// The time lost in them is 0, since each LossEpisode brings its own.
  StreamCounts counts;
  LatencyHistogram ack_latency;
  /// From a message's first packet to the response that completes it.
  Durations completions;
};

struct StreamClosed {
  enum class Why : std::uint8_t {
    /// It was disconnected, its QP number was reused, or it made room for others.
    ended,
    /// It has long been silent. Its next packet carries it on under the same id.
    idle,
    end_of_input,
  };
  StreamId stream = 0;
  Why why = Why::ended;
  /// Its last packet.
  Moment at;
};

/// One stop in a stream's progress, from its first sign until later packets told what it was.
struct LossEpisode {
  /// Resends that neither an unready receiver nor a stall explains.
  struct Replay {
    Moment last_rewind;
    std::uint64_t rewinds = 0;
    std::uint64_t resent_packets = 0;
    /// How many data packets had been sent at its start and at its end: by the stream, and by all
    /// streams between the same hosts.
    PacketRange of_stream;
    PacketRange of_hosts;
  };

  StreamId stream = 0;
  HostPair hosts;
  Span span;
  /// A loss that a timeout had to repair has one entry for each.
  absl::InlinedVector<std::pair<LossCause, LossTally>, 2> causes;
  std::optional<Stall> stall;
  std::optional<Replay> replay;
};

/// PSNs that were missing at first, and what became of them without a resend.
struct GapsResolved {
  StreamId stream = 0;
  GapFates fates;
  /// Losses before the tap, told earlier, whose originals have since arrived.
  LossTally only_late;
};

/// A stream's packets travelled in a traffic class.
struct ClassUsed {
  StreamId stream = 0;
  ClassId traffic = no_class;
};

/// One unbroken pause of one priority.
struct PauseEpisode {
  std::uint16_t interface = 0;
  Mac sender = 0;
  /// Or all_priorities.
  std::uint8_t priority = 0;
  /// Its last moment is the last frame's number and the time at which the pause ended.
  Span span;
  /// By which quanta were turned into time.
  LinkSpeed speed;
};

/// What an iWARP connection did in the present window. It is told when the connection ends, before
/// its streams close.
struct IwarpSummary {
  /// Behind a pointer, so that other events stay small.
  std::shared_ptr<const IwarpConnectionFacts> facts;
  /// The input or the window ended first.
  bool still_open = false;
};

/// A Connection and a CongestedFlow are told whole, when they end.
using Event = std::variant<StreamOpened, StreamPaired, StreamProgress, StreamClosed, LossEpisode,
                           GapsResolved, FatalNak, Backlog, Connection, ClassUsed, CongestedFlow,
                           PauseEpisode, IwarpSummary>;

class EventSink {
 public:
  virtual ~EventSink() = default;
  virtual void on_event(const Event& event) = 0;
};

}  // namespace rdmascope
