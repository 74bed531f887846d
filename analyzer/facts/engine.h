#pragma once

#include <memory>
#include <span>
#include <vector>

#include "model/fabric/fabric_options.h"
#include "model/facts.h"
#include "model/frame_log.h"
#include "model/observation.h"
#include "wire/packet.h"

namespace rdmascope {

class IwarpTracker;
class SubnetTracker;

struct EngineOptions {
  FabricOptions fabric;
  /// For the CRCs that need reassembly; the decoder checks the others.
  bool check_crcs = true;
  /// Keep a verdict on each frame, at 24 bytes a frame.
  bool keep_notes = false;
};

/// Turns packets, in file order, into facts. The command line and the plugin both use it.
class Engine {
 public:
  struct Hint {
    std::uint32_t flow_hash;
    bool ordinary;
  };

  explicit Engine(const EngineOptions& options = {});
  Engine& operator=(Engine&& other) noexcept;
  ~Engine();

  void set_interfaces(const std::vector<CaptureInterface>& interfaces);
  Observation feed(const Packet& packet);
  /// The same, but faster: it looks ahead to fetch state before it is needed. `hints` holds
  /// hint_at()'s results. With `keep_notes`, `notes_then` gets each packet's note as it stood
  /// before the next packet.
  void feed(std::span<const Packet> packets, const Hint* hints, FrameNote* notes_then = nullptr);
  /// The part of that work which needs no state, so that another thread can do it.
  static void hint_at(std::span<const Packet> packets, Hint* hints);
  /// Closes what is open. No packet may follow; what was kept about frames stays readable.
  Facts finish(CaptureInfo capture = {});

  /// Bits a second; 0 when unknown.
  std::uint64_t link_speed(std::uint16_t interface) const;
  const FrameLog& notes() const;
  const IwarpTracker& iwarp() const;
  const SubnetTracker& subnet() const;

 private:
  struct Trackers;
  std::unique_ptr<Trackers> trackers_;
};

}  // namespace rdmascope
