#pragma once

#include <memory>

#include "model/iwarp_log.h"
#include "track/clock.h"
#include "track/iwarp/port_filter.h"
#include "track/iwarp/tcp_screen.h"
#include "track/tracker_output.h"

namespace rdmascope {

/// Picks the iWARP connections out of all TCP, and follows them. It keeps nothing on the others.
class IwarpTracker {
 public:
  IwarpTracker(TrackerOutput& output, bool check_crcs);
  ~IwarpTracker();

  /// Any TCP segment. The observation has a stream if its connection is iWARP.
  Observation on_tcp(const Packet& packet) {
    if (followed_.may_hold(packet.src_port ^ packet.dst_port)) return look_up(packet);
    return screen_.admits(packet) ? open(packet) : Observation{};
  }
  /// Emits the progress of the last tick, and runs the timers.
  void advance_to(Tick now);
  /// Emits the progress that is not yet due.
  void report_progress();
  /// Tells `sink` of the open connections that have moved in this window, and changes none.
  void describe_open(EventSink& sink) const;
  void start_window();
  void finish();
  /// Empty unless the output keeps notes.
  const IwarpLog& log() const;

 private:
  class Table;
  Observation look_up(const Packet& packet);
  Observation open(const Packet& packet);

  // With these at hand, most segments of other TCP never touch the table.
  TcpScreen screen_;
  PortFilter followed_;
  std::unique_ptr<Table> table_;
};

}  // namespace rdmascope
