#include "dissect/analysis_fields.h"

#include "dissect/describe.h"
#include "wire/infiniband/syndrome.h"

namespace rdmascope {
namespace {

void describe_marks(const Packet& packet, const FrameNote& note, FieldList& list) {
  namespace field = analysis_field;
  constexpr std::pair<std::uint16_t, const Field*> markers[] = {
      {mark::retransmission, &field::retransmission},
      {mark::timeout, &field::timeout},
      {mark::gap, &field::gap},
      {mark::out_of_order, &field::out_of_order},
      {mark::duplicate, &field::duplicate},
      {mark::duplicate_ack, &field::duplicate_ack},
      {mark::acked_unseen, &field::acked_unseen}};
  if ((note.marks & mark::anomalies) != 0 || !Syndrome{packet.syndrome}.is_ack() ||
      packet.damaged() || packet.defect != Defect::none) {
    list.add(field::flags);
  }
  for (const auto& [bit, marker] : markers) {
    if ((note.marks & bit) != 0) list.add(*marker);
  }
}

void describe_links(Role role, const FrameNote& note, FieldList& list) {
  namespace field = analysis_field;
  const auto link = [&](const Field& target, FrameNumber frame) {
    if (frame != 0) list.add(target, frame);
  };
  link((note.marks & mark::duplicate) != 0 ? field::duplicate_of : field::retransmission_of,
       note.original());
  link(role == Role::request ? field::acked_in : field::acks_frame, note.ack_link);
  link(role == Role::request       ? field::nak_in
       : role == Role::acknowledge ? field::nak_for
                                   : field::read_request,
       note.related);
  link(role == Role::cnp ? field::cnp_for : field::cnp_in, note.cnp_link);
}

}  // namespace

void describe_analysis(const Packet& packet, const Hindsight& hindsight, FieldList& list) {
  namespace field = analysis_field;
  const FrameNote& note = hindsight.note;
  if (note.stream != no_stream) list.add(field::stream, note.stream);
  if (note.priority != FrameNote::no_priority) list.add(field::priority, note.priority);

  if (packet.kind == PacketKind::rdma || note.stream != no_stream) {
    const Role role =
        packet.kind == PacketKind::rdma ? opcode_info(packet.opcode).role : Role::unknown;
    const bool ends_message = (note.marks & mark::ends_message) != 0;
    list.open(field::analysis);
    describe_marks(packet, note, list);
    describe_links(role, note, list);
    if ((note.marks & mark::sequenced) != 0) list.add(field::relative_psn, note.relative_psn);
    if (role == Role::request && note.in_flight() != 0)
      list.add(field::in_flight, note.in_flight());
    if (ends_message) {
      list.add(field::message_verb, static_cast<int>(note.verb));
      list.add(field::message_size, note.message_bytes);
    }
    if (note.latency >= 0)
      list.add(ends_message ? field::message_latency : field::ack_rtt, note.latency);
    list.close();
  }
  for (const auto& [frame, finding] : hindsight.findings) {
    list.add(field::finding, finding->id);
    list.add_text(field::finding_rule, finding->rule);
  }
}

void catalog_analysis(FieldCatalog& catalog) {
  for (const Field* field : analysis_field::all) catalog.add(*field);
}

}  // namespace rdmascope
