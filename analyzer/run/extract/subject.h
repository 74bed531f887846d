#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "model/facts.h"
#include "model/finding.h"

namespace rdmascope {

/// Knows which frames concern some findings, or a stream.
class Subject {
 public:
  enum class Bearing : std::uint8_t {
    none,
    /// Of the same traffic, but from before or after.
    context,
    inside,
    /// A finding cites it.
    evidence,
    handshake,
  };

  /// `chosen` are ids in `findings`, all of which put comments on the frames that they cite.
  static Subject of_findings(const Facts& facts, std::span<const Finding> findings,
                             std::span<const std::uint32_t> chosen);
  static Subject of_stream(const Facts& facts, std::span<const Finding> findings, StreamId stream);

  /// How much is kept, beyond the findings' own traffic during their span.
  enum class Reach : std::uint8_t {
    /// All that their hosts send and receive, from a little before until a little after.
    hosts_meanwhile,
    /// The same for all hosts, whose traffic may be what a culprit stands out from.
    all_meanwhile,
    hosts_throughout,
    everything,
  };
  void widen(Reach reach);

  /// Takes every packet, in order.
  Bearing bearing_of(const Packet& packet, const Observation& seen);
  /// What the findings say of a frame.
  std::span<const std::string> comments_on(FrameNumber frame) const;
  /// For the file's own comment.
  const std::string& description() const { return description_; }

 private:
  /// The sender and the receiver, then the destination QP, or the two TCP ports.
  using FlowKey = std::tuple<Address, Address, std::uint32_t>;

  explicit Subject(std::span<const Finding> findings);
  void add_finding(const Facts& facts, const Finding& finding);
  void add_stream(const Stream& stream, Span span);
  void add_handshakes(const Facts& facts);
  const Span* span_for(const Packet& packet, const Observation& seen) const;
  bool is_within_reach(const Packet& packet) const;
  bool starts_iwarp(const Packet& packet);

  std::string description_;
  std::map<FrameNumber, std::vector<std::string>> comments_;
  absl::flat_hash_set<FrameNumber> cited_;
  absl::flat_hash_set<FrameNumber> handshake_;
  // Where each kind of traffic matters.
  absl::flat_hash_map<StreamId, Span> streams_;
  absl::flat_hash_map<FlowKey, Span> unpaired_flows_;
  absl::flat_hash_map<FlowKey, Span> tcp_flows_;
  absl::flat_hash_map<std::pair<Address, Address>, Span> host_pairs_;
  absl::flat_hash_map<Address, Span> hosts_;
  Span all_rdma_;
  Span pauses_;
  Span everything_;
  Span other_ip_;
  /// All the chosen findings' hosts and times, and what widen() made of them.
  absl::flat_hash_set<Address> involved_;
  Span extent_;
  Span wider_;
  bool wider_has_all_hosts_ = false;
  /// TCP flows whose first payload, the MPA start-up frame, is still to come.
  absl::flat_hash_set<FlowKey> starting_;
};

}  // namespace rdmascope
