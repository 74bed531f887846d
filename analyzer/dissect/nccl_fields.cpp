// NCCL's clear-to-send records, and the links between them and their data.
#include "analysis/job/recorder.h"
#include "dissect/describe.h"
#include "wire/infiniband/opcode.h"
#include "wire/nccl.h"

namespace rdmascope {
namespace {

namespace nccl_field {
constexpr Field cts = heading("rdma.nccl.cts", "NCCL clear-to-send");
constexpr Field data = heading("rdma.nccl.data", "NCCL data");
constexpr Field versions{"rdma.nccl.versions", "Layout of NCCL versions", {}, Display::text};
constexpr Field buffer{"rdma.nccl.buffer", "Buffer address", {0, 64}, Display::hex};
constexpr Field size{"rdma.nccl.size", "Buffer size", {0, 32}};
constexpr Field rkey{"rdma.nccl.rkey", "Remote key", {0, 32}, Display::hex};
constexpr Field records{"rdma.nccl.records", "Records", {0, 32}};
constexpr Field rank{"rdma.nccl.rank", "Rank that is to send", {0, 32}};
constexpr Field index{"rdma.nccl.index", "Index on the connection", {0, 64}};
constexpr Field data_in{"rdma.nccl.data_in", "Data begins in frame", {0, 32}, Display::frame};
constexpr Field cts_in{"rdma.nccl.cts_in", "Called for in frame", {0, 32}, Display::frame};
constexpr Field wait{"rdma.nccl.wait", "Time from clear-to-send to data", {}, Display::seconds};
constexpr Field unanswered{
    "rdma.nccl.no_data", "The capture holds no data for this", {}, Display::marker};
constexpr const Field* all[] = {&cts,  &data,  &versions, &buffer, &size, &rkey,      &records,
                                &rank, &index, &data_in,  &cts_in, &wait, &unanswered};
}  // namespace nccl_field

void describe_nccl_records(const Packet& packet, const nccl::RecordLayout& layout,
                           FieldList& list) {
  const std::uint32_t count = packet.payload_length / layout.size;
  list.add_text(nccl_field::versions, std::string{layout.versions});
  list.add(nccl_field::records, count, {packet.payload_at + std::uint32_t{layout.count_at}, 4});
  for (std::uint32_t position = 0; position < count; ++position) {
    const auto record = nccl::read_record(packet.payload(), layout, position);
    if (!record) break;
    const std::uint32_t at = packet.payload_at + position * layout.size;
    list.add(nccl_field::buffer, record->buffer, {at, 8});
    list.add(nccl_field::size, record->size, {at + 8, layout.key_at - 8U});
    list.add(nccl_field::rkey, record->key, {at + layout.key_at, 4});
    list.add(nccl_field::rank, record->tag, {at + layout.tag_at, 4});
    if (record->index != 0) list.add(nccl_field::index, record->index, {at + layout.index_at, 8});
  }
}

std::optional<nccl::Record> nccl_record_in(const Packet& packet) {
  const OpcodeInfo& info = opcode_info(packet.opcode);
  if (info.transport != Transport::rc || info.verb != Verb::write || !info.first || !info.last ||
      info.has(immdt_header) || packet.headers_cut) {
    return std::nullopt;
  }
  return nccl::read_first_record(packet.payload(), packet.payload_length);
}

}  // namespace

void describe_nccl(const Packet& packet, const Hindsight& hindsight, FieldList& list) {
  if (packet.kind != PacketKind::rdma) return;
  const auto link = hindsight.job != nullptr ? hindsight.job->link_of(packet.frame) : std::nullopt;
  if (link && !link->is_record) {
    list.open(nccl_field::data);
    list.add(nccl_field::cts_in, link->other);
    list.add(nccl_field::wait, link->wait);
    return list.close();
  }
  const auto record = nccl_record_in(packet);
  // A whole record speaks for itself, so one pass shows it. A cut one needs its stream's evidence.
  if (!link && (!record || record->index == 0)) return;
  const auto captured = static_cast<std::uint32_t>(packet.payload().size());
  list.open(nccl_field::cts, captured != 0 ? Extent{packet.payload_at, captured} : Extent{});
  if (record && record->layout != nullptr) {
    describe_nccl_records(packet, *record->layout, list);
  } else if (record && record->buffer != 0) {
    list.add(nccl_field::buffer, record->buffer, {packet.payload_at, 8});
  }
  if (link && link->other == 0) list.add(nccl_field::unanswered);
  if (link && link->other != 0) {
    list.add(nccl_field::data_in, link->other);
    list.add(nccl_field::wait, link->wait);
  }
  list.close();
}

void catalog_nccl(FieldCatalog& catalog) {
  for (const Field* field : nccl_field::all) catalog.add(*field);
}

}  // namespace rdmascope
