#include "analysis/job/recorder.h"

#include <algorithm>

#include "analysis/job/connections.h"
#include "analysis/job/rebuild.h"
#include "model/host_names.h"

namespace rdmascope::job {
namespace {

/// Calls that are not paired with their ACKs are told late, but not as late as this.
constexpr std::size_t most_uncalled_deliveries = 300;
/// Enough to tell which calls are open, and how far ahead of its input a rank may send.
constexpr std::size_t kept_messages = 32;

template <typename Message, typename Time>
std::size_t erase_older(std::vector<Message>& messages, Nanos time, Time time_of) {
  if (messages.size() <= kept_messages) return 0;
  const auto end = std::find_if(messages.begin(), messages.end() - kept_messages,
                                [&](const Message& each) { return time_of(each) >= time; });
  const auto count = static_cast<std::size_t>(end - messages.begin());
  messages = {end, messages.end()};
  return count;
}

/// A host that several ranks share goes by the first of them.
HostNames ranks_by_host(const std::vector<Job>& jobs) {
  HostNames names;
  for (const Job& job : jobs) {
    for (const Member& member : job.members) {
      if (job.numbering != Numbering::ranks || member.ranks.empty()) continue;
      for (const Address& host : member.hosts) names.ranks.emplace(host, member.ranks[0]);
    }
  }
  return names;
}

}  // namespace

MessageInterest Recorder::on_stream(const StreamIdentity& stream) {
  return {.wanted = stream.transport == Transport::rc, .leading_bytes = nccl::long_record};
}

MessageInterest Recorder::on_message(const MessageEvent& message) {
  const auto [place, is_new] = logs_.try_emplace(message.stream.id);
  StreamLog& log = place->second;
  if (is_new) {
    log.src = message.stream.src;
    log.dst = message.stream.dst;
    log.dst_qp = message.stream.dst_qp;
  }
  log.moved_in_window = true;
  const std::size_t size = log.size();
  const bool was_caller = !log.calls.empty();
  const bool fits = log.add(message);
  messages_ += log.size() - size;
  const bool is_caller = !log.calls.empty();
  if (is_caller != was_caller) callers_[{log.src, log.dst}] += is_caller ? 1 : -1;
  if (!fits || (log.deliveries.size() == most_uncalled_deliveries && !is_called_for(log))) {
    forget(place);
    return {};
  }
  if (messages_ > most_messages) make_room(message.first.time);
  return {.wanted = true,
          .leading_bytes = static_cast<std::uint16_t>(is_caller ? nccl::most_bytes : 0)};
}

void Recorder::on_event(const Event& event) {
  const auto* closed = std::get_if<StreamClosed>(&event);
  if (closed == nullptr || closed->why != StreamClosed::Why::ended) return;
  const auto place = logs_.find(closed->stream);
  if (place == logs_.end()) return;
  const StreamLog& log = place->second;
  if (log.calls.empty() ? !is_called_for(log) : log.layout == nullptr && log.size() == 1)
    forget(place);
}

bool Recorder::is_called_for(const StreamLog& data) const {
  const auto found = callers_.find(HostPair{data.dst, data.src});
  return found != callers_.end() && found->second != 0;
}

void Recorder::forget(Logs::iterator log) {
  const StreamLog& own = log->second;
  messages_ -= own.size();
  if (!own.calls.empty()) --callers_[{own.src, own.dst}];
  logs_.erase(log);
}

void Recorder::forget_before(Nanos time) {
  for (auto& [id, log] : logs_) {
    messages_ -= erase_older(log.calls, time, [](const Call& each) { return each.sent.time; });
    messages_ -= erase_older(log.deliveries, time, [](const Delivery& each) { return each.last; });
  }
}

void Recorder::make_room(Nanos now) {
  trimmed_ = true;
  Nanos cut = now;
  for (const auto& [id, log] : logs_) {
    if (!log.calls.empty()) cut = std::min(cut, log.calls[0].sent.time);
  }
  const auto is_full = [&] { return messages_ > most_messages / 4 * 3; };
  for (int round = 0; round < 16 && is_full(); ++round) forget_before(cut += (now - cut) / 3 + 1);
  // What is left is spread over very many streams, and the oldest of those go.
  for (const auto& [id, log] : in_order()) {
    if (!is_full()) break;
    forget(logs_.find(id));
  }
}

void Recorder::conclude(Facts& facts, std::vector<View> views) {
  JobFacts found{.jobs = rebuild_jobs(in_order(), facts, views), .trimmed = trimmed_};
  // A job that stopped in an earlier window was judged there, with its streams' facts at hand.
  if (views.empty()) {
    std::erase_if(found.jobs,
                  [&](const Job& each) { return each.end < facts.census.span.first.time; });
  }
  found.views = std::move(views);
  has_job_ = !found.jobs.empty();
  links_.reset();
  if (has_job_) facts.conclusions.emplace_back(ranks_by_host(found.jobs));
  if (has_job_ || !found.views.empty()) facts.conclusions.emplace_back(std::move(found));
}

void Recorder::start_window() {
  std::vector<StreamId> quiet;
  for (auto& [id, log] : logs_) {
    if (!std::exchange(log.moved_in_window, false)) quiet.push_back(id);
  }
  for (const StreamId id : quiet) forget(logs_.find(id));
  absl::erase_if(callers_, [](const auto& entry) { return entry.second == 0; });
  forget_before(latest_time);
  trimmed_ = false;
}

std::optional<FrameLink> Recorder::link_of(FrameNumber frame) const {
  if (!has_job_) return std::nullopt;
  if (!links_) {
    links_.emplace();
    for (const Connection& connection : find_connections(in_order())) {
      for (const Transfer& each : connection.transfers) {
        if (!each.has_call()) continue;
        const Nanos wait = std::max<Nanos>(each.data.time - each.call.time, 0);
        (*links_)[each.call.frame] = {true, each.data.frame, wait};
        if (each.has_data()) (*links_)[each.data.frame] = {false, each.call.frame, wait};
      }
    }
  }
  const auto found = links_->find(frame);
  return found != links_->end() ? std::optional{found->second} : std::nullopt;
}

const Recorder* recorder_in(std::span<const std::unique_ptr<Consumer>> consumers) {
  for (const auto& each : consumers) {
    if (const auto* recorder = dynamic_cast<const Recorder*>(each.get())) return recorder;
  }
  return nullptr;
}

}  // namespace rdmascope::job

namespace rdmascope {
std::unique_ptr<Consumer> make_job_recorder() { return std::make_unique<job::Recorder>(); }
}  // namespace rdmascope
