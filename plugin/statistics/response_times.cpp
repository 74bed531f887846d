// Service Response Time: from a message's first packet to the response that completes it.
#include <absl/container/btree_map.h>
#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <map>

#include "dissect/analysis_fields.h"
#include "open_file.h"
#include "statistics/psn_unwrapper.h"
#include "statistics/statistics.h"

namespace rdmascope::plugin {
namespace {

/// The engine notes a message's time on its last request packet. In a single pass it does so only
/// after that frame was tapped, so the frame waits here for a response.
struct UntimedMessages {
  struct Message {
    FrameNumber frame;
    Verb verb;
  };
  struct OfStream {
    /// By unwrapped PSN. A resent packet waits beside its original, and only one of them is timed.
    absl::btree_multimap<std::int64_t, Message> waiting;
    PsnUnwrapper psns;
  };
  absl::flat_hash_map<StreamId, OfStream> by_stream;
  FrameNumber latest = 0;
};
std::map<const srt_stat_table*, UntimedMessages> untimed_messages;

void add_response_time(srt_stat_table* table, Verb verb, Nanos latency, packet_info* info) {
  // epan wants the time of a request, which it takes from that of the present frame.
  const nstime_t taken{latency / second, static_cast<int>(latency % second)};
  nstime_t start;
  nstime_delta(&start, &info->abs_ts, &taken);
  add_srt_table_data(table, static_cast<int>(verb), &start, info);
}

void follow_single_pass(srt_stat_table* table, const Session& session, packet_info* info) {
  UntimedMessages& untimed = untimed_messages[table];
  if (info->num <= untimed.latest) untimed.by_stream.clear();
  untimed.latest = info->num;
  const FrameNote& note = session.note();
  const OpcodeInfo& opcode = opcode_info(session.packet().opcode);
  const bool answered = opcode.transport != Transport::uc && opcode.transport != Transport::ud;
  if (!answered || opcode.role == Role::cnp || opcode.role == Role::unknown) return;
  auto& [waiting, psns] = untimed.by_stream[note.stream];
  const std::int64_t position = psns.unwrap(session.packet().psn);
  if (opcode.role == Role::request) {
    if (opcode.last && note.latency < 0) waiting.insert({position, {info->num, opcode.verb}});
    return;
  }
  // Messages complete in order, so any before one that is timed never will be.
  auto settled = waiting.begin();
  for (auto each = settled; each != waiting.end() && each->first <= position;) {
    const auto [frame, verb] = (each++)->second;
    const Nanos latency = session.note_of(frame).latency;
    if (latency < 0) continue;
    add_response_time(table, verb, latency, info);
    settled = each;
  }
  waiting.erase(waiting.begin(), settled);
}

tap_packet_status time_messages(void* listener, packet_info* info, epan_dissect_t*, const void*,
                                tap_flags_t) {
  srt_stat_table* table =
      g_array_index(static_cast<srt_data_t*>(listener)->srt_array, srt_stat_table*, 0);
  const Session& session = *current_session();
  const FrameNote& note = session.note();
  if (session.packet().kind != PacketKind::rdma) {
    // On iWARP the time is on the segment that ends the response.
    if (note.latency >= 0 && (note.marks & mark::ends_message) != 0)
      add_response_time(table, note.verb, note.latency, info);
    return TAP_PACKET_REDRAW;
  }
  const OpcodeInfo& opcode = opcode_info(session.packet().opcode);
  if (opcode.role == Role::request && note.latency >= 0)
    add_response_time(table, opcode.verb, note.latency, info);
  if (!session.has_ended()) follow_single_pass(table, session, info);
  return TAP_PACKET_REDRAW;
}

void open_response_times(register_srt*, GArray* tables) {
  srt_stat_table* table = init_srt_table("RDMA", nullptr, tables, verb_count, "Operation",
                                         analysis_field::message_verb.name, nullptr);
  for (const ValueName& verb : verb_names)
    init_srt_table_row(table, static_cast<int>(verb.value), verb.name);
  untimed_messages.erase(table);
}

}  // namespace

void register_response_times(int protocol) {
  register_srt_table(protocol, "rdma", 1, time_messages, open_response_times, nullptr);
}

}  // namespace rdmascope::plugin
