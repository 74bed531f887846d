#include "analysis/storage/command_queue.h"

#include <algorithm>

#include "analysis/storage/nfs.h"
#include "analysis/storage/status.h"
#include "base/invariant.h"

namespace rdmascope::storage {
namespace {

constexpr std::size_t most_strays = 64;
/// How far ahead of its command a capture with a queue for each direction may store a completion.
constexpr Nanos longest_skew = 10 * millisecond;
/// As many as NVMe has identifiers.
constexpr std::size_t most_outstanding = 65'536;
/// Hosts hardly keep more commands than this on one queue.
constexpr std::size_t usual_outstanding = 1'024;

CommandPart part_of(CommandPart::Role role, const Sighting& sighting) {
  return {role, sighting.verb == Verb::read, sighting.stream, sighting.span.first.frame,
          sighting.span.last.frame};
}

}  // namespace

void CommandQueue::take(Side side, Sighting& sighting) {
  if (sighting.verb == Verb::other) return on_resend(side, sighting);
  const Pdu::Kind kind = sighting.pdu.kind;
  const bool unreadable = sighting.verb == Verb::send && kind == Pdu::Kind::unreadable;
  if (sighting.after_gap || unreadable) on_gap(side, sighting.span.last.frame);
  facts_.unreadable += unreadable && sighting.cut ? 1 : 0;
  heard_target_ = heard_target_ || side == target_side;
  if (sighting.verb != Verb::send) {
    if (side == target_side) on_data(sighting);
  } else if (kind == Pdu::Kind::command) {
    on_command(side, sighting);
  } else if (kind == Pdu::Kind::completion) {
    on_completion(side, sighting);
  }
}

void CommandQueue::on_gap(Side side, FrameNumber frame) {
  if (frame <= gaps_[side]) return;
  gaps_[side] = frame;
  if (side != target_side) return;
  ++target_gaps_;
  in_doubt_ = outstanding_.size();
}

void CommandQueue::on_command(Side side, Sighting& sighting) {
  const Key key = key_of(side, sighting.pdu.id);
  // Its identifier is free again, so the earlier command has ended out of sight.
  if (const auto earlier = outstanding_.find(key); earlier != outstanding_.end()) give_up(earlier);
  if (outstanding_.size() >= std::max(next_clearance_, 2 * usual_outstanding)) forget_lost();

  const Pdu& pdu = sighting.pdu;
  const Crossing& crossing = sighting.crossing;
  if (pdu.on_admin_queue) is_admin_ = pdu.on_admin_queue;
  if (pdu.credits != 0) credits_ = pdu.credits;
  for (const RemoteBuffer& buffer : pdu.buffers)
    buffers_.insert_or_assign({buffer.rkey, buffer.address}, BufferUse{buffer.length, key});
  const auto depth = static_cast<std::uint32_t>(outstanding_.size() - in_doubt_ + 1);
  Outstanding entry{.command = {.span = sighting.span,
                                .stream = sighting.stream,
                                .id = pdu.id,
                                .queue_depth = depth,
                                .protocol = pair_.protocol,
                                .callback = side == target_side},
                    .pdu = std::move(sighting.pdu),
                    .clock = CommandClock{crossing},
                    .delivered = crossing.acknowledged != 0,
                    .resent = crossing.resent != 0,
                    .misplaced = crossing.misplaced,
                    .gaps_before = target_gaps_};
  if (sink_ != nullptr) entry.parts.push_back(part_of(CommandPart::Role::command, sighting));
  outstanding_.emplace(key, std::move(entry));
  if (side == target_side) return;

  last_command_frame_ = std::max(last_command_frame_, sighting.span.first.frame);
  facts_.deepest_queue = std::max(facts_.deepest_queue, depth);
  if (crossing.round_trip != 0) facts_.to_target.add(crossing.round_trip);
  watch_credits(crossing.sent);
  if (!strays_.empty()) claim_stray(key, sighting);
}

/// A command is told only with its ACK, so its completion may have been told first.
void CommandQueue::claim_stray(Key key, const Sighting& command) {
  const Moment sent = command.span.first;
  const bool misplaced = command.crossing.misplaced;
  if (!misplaced && strays_.back().span.first.frame < sent.frame) return;
  const auto stray = std::find_if(strays_.begin(), strays_.end(), [&](const Sighting& each) {
    const Moment seen = each.span.first;
    return each.pdu.id == key &&
           (seen.frame > sent.frame || (misplaced && sent.time - seen.time <= longest_skew));
  });
  if (stray == strays_.end()) return;
  const auto found = outstanding_.find(key);
  // Its data was passed over, so its time cannot be divided.
  found->second.misplaced = true;
  complete(found, *stray);
  strays_.erase(stray);
  facts_.stray_completions -= std::min<std::uint64_t>(facts_.stray_completions, 1);
}

void CommandQueue::on_completion(Side side, Sighting& sighting) {
  const Pdu& pdu = sighting.pdu;
  if (side == target_side) {
    if (pdu.on_admin_queue && !is_admin_) is_admin_ = pdu.on_admin_queue;
    if (pdu.credits != 0) credits_ = pdu.credits;
    if (sighting.crossing.round_trip != 0) facts_.to_initiator.add(sighting.crossing.round_trip);
  }
  const Side asker = side == target_side ? initiator_side : target_side;
  const auto found = outstanding_.find(key_of(asker, pdu.id));
  if (found != outstanding_.end() &&
      found->second.command.span.first.frame <= sighting.span.last.frame) {
    return complete(found, sighting);
  }
  if (side != target_side) return;
  ++facts_.stray_completions;
  if (strays_.size() == most_strays) strays_.pop_front();
  strays_.push_back(std::move(sighting));
}

/// If the capture missed both its own completion and the next command with its identifier.
bool CommandQueue::may_be_another_commands(const Outstanding& entry) const {
  const FrameNumber sent = entry.command.span.last.frame;
  return pair_.protocol == Protocol::nvme && gaps_[target_side] > sent &&
         (gaps_[initiator_side] > sent || next_in_doubt_);
}

void CommandQueue::complete(Commands::iterator found, const Sighting& completion) {
  Outstanding& entry = found->second;
  Command command = describe(entry);
  const bool after_gap = gaps_[target_side] > command.span.last.frame;
  const std::optional<std::uint32_t> status =
      pair_.protocol == Protocol::nvme ? completion.pdu.status
      : completion.pdu.body_in_chunk
          ? entry.status_in_chunk
          : nfs::status_of(completion.pdu, *command.operation, entry.pdu.wrapping);
  const bool failed = status && *status != 0 && *status != hidden_status;
  const Nanos at_tap = completion.span.last.time - command.span.first.time;
  const bool doubtful = may_be_another_commands(entry);
  // Taking one quick success for another does no harm.
  if (doubtful && (failed || at_tap / 2 > longest_latency_)) return give_up(found);
  if (!doubtful && command.operation->kind == Operation::ordinary)
    longest_latency_ = std::max(longest_latency_, at_tap);

  command.span.last = completion.span.last;
  if (sink_ != nullptr) entry.parts.push_back(part_of(CommandPart::Role::completion, completion));
  if (status) {
    command.status = *status;
    command.outcome = failed ? Outcome::failed : Outcome::succeeded;
  } else {
    facts_.unknown_by_cut += after_gap ? 0 : 1;
  }
  const std::uint64_t moved = entry.bytes_read + entry.bytes_written;
  const bool data_missed =
      entry.read_end_missed || (after_gap && moved == 0 && !entry.pdu.buffers.empty());
  if (status && !data_missed && !entry.misplaced && !completion.crossing.misplaced && at_tap >= 0 &&
      !command.callback && command.operation->kind != Operation::open_ended) {
    const bool has_all_data = entry.bytes_written != 0 && entry.bytes_written >= entry.pdu.bytes;
    command.time = entry.clock.finish(completion.crossing, has_all_data, send_queue_);
    if constexpr (checks_invariants) {
      const TimeSplit& time = *command.time;
      invariant(std::min({time.network, time.target, time.initiator}) >= 0, "no share is negative");
      invariant(time.total() >= std::min(at_tap, latest_time), "all that the tap saw is charged");
      invariant(time.loss <= time.network, "loss is the network's");
    }
  }
  retire(found, command);
  watch_credits(completion.crossing.passed);
}

CommandQueue::Outstanding* CommandQueue::user_of(const RemoteBuffer& buffer) {
  auto found = buffers_.upper_bound({buffer.rkey, buffer.address});
  if (found == buffers_.begin()) return nullptr;
  const auto& [start, use] = *--found;
  if (start.first != buffer.rkey || buffer.address - start.second >= use.length) return nullptr;
  return &outstanding_.at(use.key);
}

void CommandQueue::on_data(const Sighting& sighting) {
  Outstanding* entry = user_of(sighting.buffer);
  if (entry == nullptr || entry->command.span.first.frame > sighting.span.last.frame) return;
  const Pdu& content = sighting.pdu;
  const bool is_own_rpc = pair_.protocol == Protocol::nfs && content.id == entry->pdu.id;
  if (sighting.verb == Verb::read) {
    entry->bytes_read += sighting.buffer.length;
    entry->read_end_missed = sighting.crossing.end_missed && !entry->resent;
    entry->clock.on_read(sighting.crossing, send_queue_);
    if (is_own_rpc && content.kind == Pdu::Kind::command && entry->pdu.body_in_chunk) {
      entry->pdu.operation = content.operation;
      entry->pdu.wrapping = content.wrapping;
      entry->pdu.bytes = content.bytes;
    }
  } else {
    entry->bytes_written += sighting.buffer.length;
    entry->clock.on_write(sighting.crossing, send_queue_);
    if (is_own_rpc && content.kind == Pdu::Kind::completion)
      entry->status_in_chunk = nfs::status_of(content, *entry->pdu.operation, entry->pdu.wrapping);
  }
  entry->delivered = true;
  entry->misplaced = entry->misplaced || sighting.crossing.misplaced;
  if (sink_ != nullptr) entry->parts.push_back(part_of(CommandPart::Role::data, sighting));
}

void CommandQueue::on_resend(Side side, const Sighting& resend) {
  const Nanos time = resend.span.first.time;
  if (resend.original == 0) {
    Outstanding* entry = side == target_side ? user_of(resend.buffer) : nullptr;
    if (entry == nullptr) return;
    entry->clock.on_repeat(time, to_initiator_);
    // It was the network that lost the response, and not the capture.
    entry->read_end_missed = false;
    entry->resent = true;
    return;
  }
  if (side != initiator_side) return;
  // TCP hands over nothing that lies behind a lost segment.
  for (auto& [key, entry] : outstanding_) {
    if (entry.command.span.last.frame < resend.original) continue;
    entry.clock.on_repeat(time, 0);
    entry.resent = true;
  }
}

Command CommandQueue::describe(const Outstanding& entry) const {
  const Pdu& pdu = entry.pdu;
  Command command = entry.command;
  const bool is_admin = pdu.admin_operation != nullptr && is_admin_.value_or(pdu.looks_admin);
  command.operation = is_admin ? pdu.admin_operation : pdu.operation;
  if (!is_admin) command.address = pdu.address;
  const std::uint64_t moved = entry.bytes_read + entry.bytes_written;
  command.bytes = pdu.bytes != 0 || entry.status_in_chunk
                      ? pdu.bytes
                      : static_cast<std::uint32_t>(std::min<std::uint64_t>(moved, UINT32_MAX));
  return command;
}

Unanswered CommandQueue::describe_waiting(const Outstanding& entry, bool sees_target) const {
  Unanswered waiting{describe(entry), 0, entry.delivered, entry.resent};
  Command& command = waiting.command;
  const Side answerer = command.callback ? initiator_side : target_side;
  if (command.operation->kind == Operation::open_ended) {
    command.outcome = Outcome::open;
  } else if (sees_target && gaps_[answerer] <= command.span.last.frame && !entry.misplaced) {
    command.outcome = Outcome::unanswered;
  }
  return waiting;
}

std::vector<Unanswered> CommandQueue::outstanding(bool sees_target) const {
  std::vector<Unanswered> all;
  all.reserve(outstanding_.size());
  for (const auto& [key, entry] : outstanding_) all.push_back(describe_waiting(entry, sees_target));
  std::ranges::sort(all, {}, [](const Unanswered& each) {
    return std::pair{each.command.span.first.frame, each.command.id};
  });
  return all;
}

void CommandQueue::close(bool sees_target) {
  if (sink_ != nullptr) {
    for (const Unanswered& each : outstanding(sees_target)) {
      const Command& command = each.command;
      const Key key = key_of(command.callback ? target_side : initiator_side, command.id);
      sink_->on_command(pair_, command, outstanding_.at(key).parts);
    }
  }
  outstanding_.clear();
  buffers_.clear();
  in_doubt_ = 0;
}

void CommandQueue::give_up(Commands::iterator found) { retire(found, describe(found->second)); }

void CommandQueue::retire(Commands::iterator found, const Command& command) {
  facts_.add(command);
  if (sink_ != nullptr) sink_->on_command(pair_, command, found->second.parts);
  for (const RemoteBuffer& buffer : found->second.pdu.buffers) {
    const auto use = buffers_.find({buffer.rkey, buffer.address});
    if (use != buffers_.end() && use->second.key == found->first) buffers_.erase(use);
  }
  in_doubt_ -= found->second.gaps_before != target_gaps_ ? 1 : 0;
  outstanding_.erase(found);
}

/// XIDs are not reused, so calls whose replies the capture lacks would pile up.
void CommandQueue::forget_lost() {
  std::vector<std::pair<FrameNumber, Key>> by_age;
  by_age.reserve(outstanding_.size());
  for (const auto& [key, entry] : outstanding_)
    by_age.emplace_back(entry.command.span.last.frame, key);
  std::sort(by_age.begin(), by_age.end());
  const bool overflows = by_age.size() >= most_outstanding;
  by_age.resize(by_age.size() - usual_outstanding);
  for (const auto& [frame, key] : by_age) {
    if (overflows || !heard_target_ || gaps_[target_side] > frame) give_up(outstanding_.find(key));
  }
  next_clearance_ = std::min(2 * outstanding_.size(), most_outstanding);
}

void CommandQueue::watch_credits(Nanos now) {
  const bool exhausted = credits_ != 0 && outstanding_.size() - in_doubt_ >= credits_;
  facts_.credits = std::max(facts_.credits, credits_);
  if (exhausted == (out_of_credits_since_ != 0)) return;
  out_of_credits_ = out_of_credits(now);
  out_of_credits_since_ = exhausted ? now : 0;
}

Nanos CommandQueue::out_of_credits(Nanos now) const {
  Nanos total = out_of_credits_;
  if (out_of_credits_since_ != 0) add_time(total, now - out_of_credits_since_);
  return total;
}

void CommandQueue::start_window(Nanos now) {
  out_of_credits_ = 0;
  if (out_of_credits_since_ != 0) out_of_credits_since_ = std::max(out_of_credits_since_, now);
}

void CommandQueue::check_invariants() const {
  invariant(outstanding_.size() <= most_outstanding && strays_.size() <= most_strays,
            "a queue's lists are capped");
  invariant(in_doubt_ <= outstanding_.size(), "only outstanding commands are in doubt");
  // Looking at all of a deep queue for each message would cost the square of its depth.
  constexpr std::size_t most_checked = 8;
  if (buffers_.size() > most_checked) return;
  for (const auto& [start, use] : buffers_)
    invariant(outstanding_.contains(use.key), "each buffer belongs to an outstanding command");
}

}  // namespace rdmascope::storage
