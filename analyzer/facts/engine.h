#pragma once

#include <memory>
#include <span>
#include <vector>

#include "base/workers.h"
#include "facts/consumer.h"
#include "model/fabric/fabric_options.h"
#include "model/facts.h"
#include "model/facts_options.h"
#include "model/frame_log.h"
#include "model/observation.h"
#include "track/engine/batch_plan.h"
#include "wire/packet.h"

namespace rdmascope {

class IwarpTracker;
class SubnetTracker;

class KnownConnections;

struct EngineOptions {
  FabricOptions fabric;
  /// For the CRCs that need reassembly; the decoder checks the others.
  bool check_crcs = true;
  /// Keep a verdict on each frame, at 24 bytes a frame.
  bool keep_notes = false;
  FactsOptions facts;
  std::vector<MakeConsumer> consumers;
  /// Settles pairings that PSNs leave in doubt. It may be null.
  std::shared_ptr<const KnownConnections> connections;
  /// Of streams that ended with nothing wrong, a window lists this many busy ones and as many
  /// others. Sound handshakes are capped likewise.
  std::uint32_t most_sound_streams = 131'072;
};

/// Turns packets, in file order, into events, and folds those into the facts of a window of time.
/// A file is one window. The command line and the plugin both use it.
class Engine {
 public:
  explicit Engine(const EngineOptions& options = {});
  Engine& operator=(Engine&& other) noexcept;
  ~Engine();

  // A sink must be subscribed before the first packet, and outlast the last event.
  void subscribe(EventSink& sink);
  void subscribe_to_messages(MessageSink& sink);
  void set_interfaces(const std::vector<CaptureInterface>& interfaces);

  Observation feed(const Packet& packet);
  /// The same for each in turn, but faster. `hints` are from a BatchPlan; `seen` may be null.
  void feed(std::span<const Packet> packets, const FlowHint* hints, Observation* seen);
  /// The same again, with the shards on `workers`. Sinks are still called in file order, and on the
  /// caller's thread. `seen` has a place for each packet of all the batches, or is null.
  void feed(BatchPlans batches, Observation* seen, Workers& workers);
  /// Tells the engine that packet time has come to `now`, though no packet shows it.
  void advance_to(Nanos now);

  /// The facts of the present window. Open gaps and episodes count as if no packet would follow,
  /// but stay open; doubtful pairings stay undecided. They last until the next packet.
  Facts facts_so_far(CaptureInfo capture = {});
  /// Later facts leave out what has happened so far. Streams carry on, with their pairing.
  void start_window();
  /// Closes what is open. No packet may follow; what was kept about frames stays readable.
  Facts finish(CaptureInfo capture = {});

  /// Bits a second; 0 when unknown.
  std::uint64_t link_speed(std::uint16_t interface) const;
  const FrameLog& notes() const;
  const IwarpTracker& iwarp() const;
  const SubnetTracker& subnet() const;
  std::span<const std::unique_ptr<Consumer>> consumers() const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace rdmascope
