#pragma once

#include <compare>
#include <cstdint>
#include <map>

#include "model/counted/sflow_facts.h"

namespace rdmascope {

/// Turns samples into estimates. Every switch on a packet's way may sample it, some of them twice,
/// so the estimate for a pair of hosts is taken from one place alone.
class SampledTraffic {
 public:
  /// `sample` is of RDMA. False if there is no room for it.
  bool add(const Address& agent, const sflow::Sample& sample);
  /// Fills in the pairs and the classes.
  void estimate(SflowFacts& facts) const;
  void clear() { *this = {}; }

 private:
  struct Vantage {
    Address agent;
    bool on_output = false;

    friend auto operator<=>(const Vantage&, const Vantage&) = default;
  };
  struct View {
    Estimate whole;
    std::map<ClassMarking, Estimate> classes;
  };
  using Views = std::map<Vantage, View>;

  std::map<Address, Vantage> best_vantage_by_sender() const;
  static const View* chosen_view(const Views& views, const Vantage& usual);

  std::map<HostPair, Views> pairs_;
  std::size_t classes_ = 0;
};

}  // namespace rdmascope
