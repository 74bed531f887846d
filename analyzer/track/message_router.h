#pragma once

#include <algorithm>
#include <cstdint>
#include <stdexcept>
#include <vector>

#include "model/message.h"

namespace rdmascope {

/// Who wants the messages of one stream.
struct MessageAudience {
  /// A bit for each sink.
  std::uint16_t sinks = 0;
  std::uint16_t leading_bytes = 0;

  explicit operator bool() const { return sinks != 0; }
};

/// Takes each message to the sinks that still want its stream.
class MessageRouter {
 public:
  void subscribe(MessageSink& sink) {
    if (sinks_.size() == most_sinks) throw std::length_error{"too many sinks of messages"};
    sinks_.push_back(&sink);
  }

  MessageAudience audience_of(const StreamIdentity& stream) const {
    return ask(UINT16_MAX, [&](MessageSink& sink) { return sink.on_stream(stream); });
  }
  void deliver(const MessageEvent& message, MessageAudience& audience) const {
    audience = ask(audience.sinks, [&](MessageSink& sink) { return sink.on_message(message); });
  }

 private:
  static constexpr std::size_t most_sinks = 16;

  template <typename Question>
  MessageAudience ask(std::uint16_t among, Question question) const {
    MessageAudience audience;
    for (std::size_t index = 0; index < sinks_.size(); ++index) {
      if ((among >> index & 1) == 0) continue;
      const MessageInterest interest = question(*sinks_[index]);
      if (!interest.wanted) continue;
      audience.sinks |= 1U << index;
      audience.leading_bytes = std::max(audience.leading_bytes, interest.leading_bytes);
    }
    return audience;
  }

  std::vector<MessageSink*> sinks_;
};

}  // namespace rdmascope
