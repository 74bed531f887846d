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
  /// Those of them that want more than SENDs.
  std::uint16_t of_all_verbs = 0;
  /// Of a SEND, and of any other message.
  std::uint16_t leading_bytes = 0;
  std::uint16_t leading_data = 0;

  /// Stands in until the sinks have been asked.
  static MessageAudience anyone() { return {UINT16_MAX, UINT16_MAX, UINT16_MAX, UINT16_MAX}; }

  explicit operator bool() const { return sinks != 0; }
  std::uint16_t sinks_for(Verb verb) const { return verb == Verb::send ? sinks : of_all_verbs; }
  bool wants(Verb verb) const { return sinks_for(verb) != 0; }
  std::uint16_t bytes_of(Verb verb) const {
    return verb == Verb::send ? leading_bytes : leading_data;
  }
};

/// Takes each message to the sinks that still want its stream.
class MessageRouter {
 public:
  void subscribe(MessageSink& sink) {
    if (sinks_.size() == most_sinks) throw std::length_error{"too many sinks of messages"};
    sinks_.push_back(&sink);
  }

  MessageAudience audience_of(const StreamIdentity& stream) const {
    return ask({}, UINT16_MAX, [&](MessageSink& sink) { return sink.on_stream(stream); });
  }
  void deliver(MessageEvent message, MessageAudience& audience) const {
    const std::uint16_t asked = audience.sinks_for(message.verb);
    // How much more was kept depends on how soon the tracker heard of the sinks' last answers.
    message.leading_bytes = message.leading_bytes.first(
        std::min<std::size_t>(message.leading_bytes.size(), audience.bytes_of(message.verb)));
    // Sinks that want only SENDs are not asked about other messages, and keep their wishes.
    MessageAudience others{.sinks = static_cast<std::uint16_t>(audience.sinks & ~asked)};
    if (others) others.leading_bytes = audience.leading_bytes;
    audience = ask(others, asked, [&](MessageSink& sink) { return sink.on_message(message); });
  }
  void deliver(const ResendEvent& resend, const MessageAudience& audience) const {
    for (std::size_t index = 0; index < sinks_.size(); ++index) {
      if ((audience.of_all_verbs >> index & 1) != 0) sinks_[index]->on_resend(resend);
    }
  }

 private:
  static constexpr std::size_t most_sinks = 16;

  /// Adds to `audience` what the sinks of `among` answer.
  template <typename Question>
  MessageAudience ask(MessageAudience audience, std::uint16_t among, Question question) const {
    for (std::size_t index = 0; index < sinks_.size(); ++index) {
      if ((among >> index & 1) == 0) continue;
      const MessageInterest interest = question(*sinks_[index]);
      if (!interest.wanted) continue;
      audience.sinks |= 1U << index;
      audience.leading_bytes = std::max(audience.leading_bytes, interest.leading_bytes);
      if (interest.only_sends) continue;
      audience.of_all_verbs |= 1U << index;
      audience.leading_data = std::max(audience.leading_data, interest.leading_bytes);
    }
    return audience;
  }

  std::vector<MessageSink*> sinks_;
};

}  // namespace rdmascope
