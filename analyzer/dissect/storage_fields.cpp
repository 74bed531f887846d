#include "dissect/storage_fields.h"

#include "analysis/storage/command_log.h"
#include "analysis/storage/status.h"
#include "dissect/describe.h"

namespace rdmascope {
namespace {

void describe_command(const storage::CommandLog::Match& match, FieldList& list) {
  namespace field = storage_field;
  using Part = storage::CommandPart::Role;
  constexpr const char* part_names[] = {"command", "data", "completion"};
  const storage::Command& command = match.entry->command;
  list.open(field::storage);
  list.add_text(field::protocol,
                std::string{storage::protocol_keys[static_cast<int>(command.protocol)]});
  list.add_text(field::operation, std::string{command.operation->name});
  list.add(field::id, command.id);
  list.add_text(field::part, part_names[static_cast<int>(match.role)]);
  if (command.bytes != 0) list.add(field::bytes, command.bytes);
  list.add(field::queue_depth, command.queue_depth);
  const auto link = [&](const Field& target, Part part, FrameNumber frame) {
    if (match.role != part && frame != 0) list.add(target, frame);
  };
  link(field::command_in, Part::command, command.span.first.frame);
  link(field::data_in, Part::data, match.entry->first_data);
  link(field::completion_in, Part::completion, match.entry->completion);

  list.add_text(field::status_text, storage::status_text(command));
  if (command.completed() && command.status != storage::hidden_status)
    list.add(field::status, command.status);
  if (command.outcome == storage::Outcome::failed) list.add(field::failed);
  if (command.outcome == storage::Outcome::unanswered) list.add(field::unanswered);
  if (command.time) {
    list.add(field::latency, command.time->total());
    list.add(field::target_time, command.time->target);
    list.add(field::network_time, command.time->network);
    list.add(field::initiator_time, command.time->initiator);
  }
  list.close();
}

}  // namespace

void describe_storage(const Packet& packet, const Hindsight& hindsight, FieldList& list) {
  const FrameNote& note = hindsight.note;
  if (hindsight.commands == nullptr || note.stream == no_stream) return;
  // The log knows a message by the first sightings of its packets, and a READ by its request.
  FrameNumber frame = note.original() != 0 ? note.original() : packet.frame;
  if (packet.kind == PacketKind::rdma) {
    const Role role = opcode_info(packet.opcode).role;
    if (role == Role::read_response && note.related != 0) frame = note.related;
    if (role != Role::request && role != Role::read_response) return;
  } else if (packet.payload_length == 0) {
    return;
  }
  for (const auto& match : hindsight.commands->at(note.stream, frame))
    describe_command(match, list);
}

void catalog_storage(FieldCatalog& catalog) {
  for (const Field* field : storage_field::all) catalog.add(*field);
}

}  // namespace rdmascope
