#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/node_hash_map.h>

#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "analysis/job/job_facts.h"
#include "analysis/job/stream_logs.h"
#include "facts/consumer.h"

namespace rdmascope::job {

/// Past this many, the older messages are forgotten.
inline constexpr std::size_t most_messages = 1 << 20;

/// What ties a frame to its other half: a record to its data, or data to its record.
struct FrameLink {
  bool is_record = false;
  /// 0 if the capture lacks it.
  FrameNumber other = 0;
  /// From the record to the data.
  Nanos wait = 0;
};

/// Keeps the messages that may be NCCL's, gives up every other stream, and concludes JobFacts.
class Recorder final : public Consumer {
 public:
  MessageInterest on_stream(const StreamIdentity& stream) override;
  MessageInterest on_message(const MessageEvent& message) override;
  void on_event(const Event& event) override;
  void conclude(Facts& facts) override { conclude(facts, {}); }
  /// For several captures that were read as one.
  void conclude(Facts& facts, std::vector<View> views);
  void start_window() override;

  /// Nothing before the first conclusion.
  std::optional<FrameLink> link_of(FrameNumber frame) const;

 private:
  using Logs = absl::node_hash_map<StreamId, StreamLog>;

  StreamLogs in_order() const { return {logs_.begin(), logs_.end()}; }
  bool is_called_for(const StreamLog& data) const;
  void forget(Logs::iterator log);
  void forget_before(Nanos time);
  void make_room(Nanos now);

  Logs logs_;
  /// How many streams of calls go from one host to another.
  absl::flat_hash_map<HostPair, std::uint32_t> callers_;
  std::size_t messages_ = 0;
  bool trimmed_ = false;
  bool has_job_ = false;
  /// Made when first asked for, as only `decode` and the plugin do.
  mutable std::optional<absl::flat_hash_map<FrameNumber, FrameLink>> links_;
};

/// Null if none of these is one.
const Recorder* recorder_in(std::span<const std::unique_ptr<Consumer>> consumers);

}  // namespace rdmascope::job

namespace rdmascope {
std::unique_ptr<Consumer> make_job_recorder();
}
