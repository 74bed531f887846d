#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>

#include <deque>
#include <map>
#include <utility>
#include <vector>

#include "model/fabric/fabric_facts.h"
#include "track/shard_output.h"

namespace rdmascope {

/// One shard's traffic by hosts, cargo and marking.
class ClassTable {
 public:
  explicit ClassTable(ShardOutput& output) : output_{output} {}

  /// Adds the class if it is new; it lasts until clear(). Null at the limit.
  ClassTraffic* find(const Packet& packet, Cargo cargo);
  void note_remarking(ClassId from, ClassId to, Moment moment, StreamId stream);
  void note_bulk(ClassId id, const Packet& packet);

  /// `facts` has a place for each id.
  void describe(FabricFacts& facts) const;
  void clear();

 private:
  ShardOutput& output_;
  std::deque<ClassTraffic> classes_;
  absl::flat_hash_map<HostPair, absl::InlinedVector<ClassTraffic*, 2>> by_hosts_;
  ClassTraffic* recent_ = nullptr;
  std::size_t other_classes_ = 0;
  std::map<std::pair<ClassId, ClassId>, Remarking> remarkings_;
  std::map<ClassId, std::vector<Burst>> bursts_;
};

}  // namespace rdmascope
