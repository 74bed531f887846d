#pragma once

#include <map>
#include <vector>

#include "model/subnet/subnet_model.h"
#include "track/subnet/has_room.h"
#include "track/subnet/lid_registry.h"

namespace rdmascope {

/// Keeps the forwarding tables, groups their changes into updates, and checks the routes whenever
/// the manager has finished with them.
class TableWatch {
 public:
  TableWatch(SubnetModel& model, LidRegistry& lids, TrackerOutput& output)
      : model_{model}, lids_{lids}, output_{output} {}

  /// Before each datagram is applied, so that a finished sweep is judged as it was left.
  void advance(Moment moment);
  /// A request of a sweep.
  void on_sweep_request(const Datagram& request);
  /// A Set of a forwarding table. `node` may be none.
  void on_write(NodeId node, const Datagram& request);
  /// A response that holds a block.
  void on_block(NodeId node, const Datagram& response, bool written);
  void on_write_answered() { unanswered_writes_ -= unanswered_writes_ != 0 ? 1 : 0; }
  void on_trap(Moment moment);
  /// A link or a LID changed, so the tables are due to.
  void on_fabric_change(Moment moment) { last_change_ = moment; }
  void on_first_lid(Moment moment) { last_first_lid_ = moment; }
  void finish(Moment end);

 private:
  TableUpdate* update_at(Moment moment);
  bool is_settled(Moment end) const;
  void judge(Moment moment, bool settled);

  SubnetModel& model_;
  LidRegistry& lids_;
  TrackerOutput& output_;
  Moment trap_;
  Moment last_request_;
  Moment last_work_;
  Moment last_write_;
  Moment last_change_;
  Moment last_first_lid_;
  Moment last_judged_;
  bool update_is_open_ = false;
  std::uint64_t unanswered_writes_ = 0;
  std::uint64_t blocks_ = 0;
  /// Blocks and nodes that checks may still visit. Each datagram adds some, which keeps the time
  /// in step with the capture however often a large subnet's tables are touched.
  std::int64_t allowance_ = 1'000'000;
  /// Indexes into the model's faults.
  std::map<std::pair<RouteEnd, PortRef>, std::size_t> open_faults_;
};

}  // namespace rdmascope
