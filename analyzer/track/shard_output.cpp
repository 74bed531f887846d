#include "track/shard_output.h"

#include <absl/container/inlined_vector.h>

#include <algorithm>
#include <type_traits>
#include <variant>

namespace rdmascope {
namespace {

/// Calls `change` with each stream id in an event. Most events name one stream, as `stream`.
template <typename Kind, typename Change>
void change_stream_ids(Kind& event, Change change) {
  if constexpr (requires { event.stream.id; }) {
    change(event.stream.id);
  } else if constexpr (requires { event.stream; }) {
    change(event.stream);
  }
  if constexpr (std::is_same_v<Kind, LossEpisode>) {
    if (event.stall) change(event.stall->stream);
  } else if constexpr (std::is_same_v<Kind, Connection>) {
    change(event.client_stream);
    change(event.server_stream);
  }
}

void make_ids_public(Event& event, const ShardOutput& output) {
  const auto change = [&](StreamId& id) { id = output.public_id(id); };
  std::visit([&](auto& each) { change_stream_ids(each, change); }, event);
}

}  // namespace

ShardOutput::~ShardOutput() {
  for (; played_ < journal_.size(); ++played_)
    journal_[played_].finish(journal_[played_].action, actions_, /*call=*/false);
}

void ShardOutput::publish(const Event& event, EventSink& sink) const {
  if (public_ids_.empty()) return sink.on_event(event);
  Event published = event;
  make_ids_public(published, *this);
  sink.on_event(published);
}

void ShardOutput::on_event(const Event& event) {
  if (position_ == no_position) return publish(event, whole_);
  postpone([this, kept = event]() mutable {
    make_ids_public(kept, *this);
    whole_.on_event(kept);
  });
}

void ShardOutput::reached(const Limit& limit, Moment moment) {
  in_order([this, &limit, moment] { whole_.reached(limit, moment); });
}

StreamIdentity ShardOutput::open_stream(StreamIdentity stream, Moment at) {
  if (position_ == no_position) return whole_.open_stream(stream, at);
  const std::size_t index = public_ids_.size();
  public_ids_.push_back(no_stream);
  postpone([this, stream, at, index] { public_ids_[index] = whole_.open_stream(stream, at).id; });
  stream.id = first_provisional + index;
  return stream;
}

void ShardOutput::open_class(ClassTraffic& traffic) {
  in_order([this, &traffic] { traffic.id = whole_.classes_opened++; });
}

void ShardOutput::use_class(StreamId stream, const ClassTraffic& traffic) {
  in_order([this, stream, &traffic] { whole_.on_event(ClassUsed{public_id(stream), traffic.id}); });
}

void ShardOutput::deliver(const MessageEvent& message, MessageAudience& audience) {
  if (position_ == no_position) return whole_.messages.deliver(message, audience);
  // InlinedVector's own constructor would copy byte by byte.
  absl::InlinedVector<std::uint8_t, 64> copy(message.leading_bytes.size());
  std::copy(message.leading_bytes.begin(), message.leading_bytes.end(), copy.data());
  postpone([this, &audience, kept = message, bytes = std::move(copy)]() mutable {
    kept.leading_bytes = bytes;
    whole_.messages.deliver(kept, audience);
  });
}

void ShardOutput::deliver(const ResendEvent& resend, const MessageAudience& audience) {
  in_order([this, &audience, kept = resend]() mutable {
    kept.stream = public_id(kept.stream);
    whole_.messages.deliver(kept, audience);
  });
}

void ShardOutput::play_next() {
  for (const Position position = next_in_journal(); next_in_journal() == position;) {
    const Entry entry = journal_[played_++];
    entry.finish(entry.action, actions_, /*call=*/true);
  }
  if (played_ != journal_.size()) return;
  journal_.clear();
  played_ = 0;
}

}  // namespace rdmascope
