// The tables that the dialogs and the printouts show.
#pragma once

#include <array>

#include "session/session.h"

namespace rdmascope::plugin {

struct Topic {
  const char* menu;
  const char* command;
  /// Its rows are streams, by id, so a display filter can choose among them.
  bool by_stream;
  const char* when_empty;
  /// Without rows for a null session, and with the same columns.
  Table (*table)(const Session* concluded);
};

enum TopicIndex : std::uint8_t { streams_topic, findings_topic, pauses_topic, topic_count };
extern const std::array<Topic, topic_count> topics;

/// Why a session has no tables; null if it has.
const char* why_no_tables(const Session* session);

}  // namespace rdmascope::plugin
