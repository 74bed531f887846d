#pragma once

#include "session/session.h"
#include "wireshark_api.h"

namespace rdmascope::plugin {

/// Whether a filter or a column of the present dissection uses the field.
inline bool filtered_on(int field) {
  return proto_registrar_get_nth(field)->ref_type != HF_REF_TYPE_NONE;
}

/// The Conversations and Endpoints tables, and the conversation filter.
void register_conversations(int protocol);
/// Adds the hidden fields that those tables' filters use, if a filter asks for them.
void add_endpoint_fields(const Session& session, tvbuff_t* frame, proto_tree* tree);

/// That of any frame, not only the one being dissected; no_stream if it has none.
StreamId stream_of(const packet_info* info);

/// Follow Stream, and `-z follow,rdma`.
void register_follower(int protocol);
/// Adds the hidden field that the follower's filter uses, if a filter asks for it.
void add_reverse_stream_field(const Session& session, tvbuff_t* frame, proto_tree* tree);
/// Service Response Time, and `-z rdma,srt`.
void register_response_times(int protocol);

/// Streams, findings and pauses, under the Statistics menu.
void register_dialogs();
/// The same as tshark's `-z rdma,...`, printed at the end so that one pass is enough.
void register_printouts();

}  // namespace rdmascope::plugin
