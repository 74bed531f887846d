#pragma once

#include <memory>
#include <optional>

#include "track/subnet/lid_registry.h"
#include "track/subnet/link_watch.h"
#include "track/subnet/manager_watch.h"
#include "track/subnet/node_finder.h"
#include "track/subnet/table_watch.h"
#include "track/subnet/transactions.h"

namespace rdmascope {

/// Reads each management datagram, and tells the watchers what it says. Only a successful
/// response changes the picture of the fabric.
class ManagementReader {
 public:
  explicit ManagementReader(TrackerOutput& output) : output_{output} {}

  struct Reading {
    /// Of a response.
    std::optional<MadRequest> request;
    NodeId responder = no_node;
  };

  Reading on_datagram(const Datagram& datagram);
  void finish(Moment end);
  std::shared_ptr<const SubnetModel> model() const { return model_; }

 private:
  void on_request(const Datagram& datagram);
  void on_smp_request(const Datagram& datagram, const MadRequest& request, bool is_repeat);
  void on_port_set(const Datagram& datagram, bool inbound);
  void on_trap(const Datagram& datagram);
  NodeId on_smp_response(const Datagram& datagram, const std::optional<MadRequest>& request);
  NodeId on_node_info(const Datagram& datagram, NodeFinder::Arrival arrival);
  void on_port_info(const Datagram& datagram, NodeId id, const std::optional<MadRequest>& request);
  void on_sm_info(const Datagram& datagram, NodeFinder::Arrival arrival, bool inbound);
  void on_administration(const Datagram& datagram, const std::optional<MadRequest>& request);
  void on_port_counters(const Datagram& datagram);
  void record_lids(PortRef ref, LidRange lids, LidSource source, Moment moment);
  void adopt_local_lid(Moment moment);

  TrackerOutput& output_;
  std::shared_ptr<SubnetModel> model_ = std::make_shared<SubnetModel>();
  Topology& topology_ = model_->topology;
  Transactions transactions_{*model_, output_};
  LidRegistry lids_{*model_, output_};
  NodeFinder finder_{*model_, lids_, output_};
  LinkWatch links_{*model_, output_};
  TableWatch tables_{*model_, lids_, output_};
  ManagerWatch managers_{*model_, output_};
  /// The master's LID in PortInfo Sets from the local node, until that node takes it as its own.
  Lid claimed_lid_ = 0;
};

}  // namespace rdmascope
