#include <fmt/format.h>
#include <fmt/ranges.h>

#include "dissect/describe.h"
#include "wire/iwarp/terminate.h"

namespace rdmascope {
namespace {

static_assert(Fpdu::nowhere == FieldList::no_offset);

/// Bytes that the log kept, and where they lie in the frame, if they do.
struct Located {
  Bytes bytes;
  std::uint32_t offset;

  Located from(std::size_t start) const {
    return {bytes.subspan(std::min(start, bytes.size())),
            offset == Fpdu::nowhere ? offset : static_cast<std::uint32_t>(offset + start)};
  }
  Extent extent(std::size_t length) const {
    if (offset == Fpdu::nowhere) return {};
    return {offset, static_cast<std::uint32_t>(std::min(length, bytes.size()))};
  }
};

void add_hex(const Field& field, Bytes bytes, FieldList& list, Extent extent = {}) {
  if (!bytes.empty()) list.add_text(field, fmt::format("{:02x}", fmt::join(bytes, "")), extent);
}

void describe_startup(const StartupNote& note, FieldList& list) {
  const mpa::Startup startup = mpa::read_startup(note.bytes);
  list.open_header(startup.reply ? mpa::reply_layout : mpa::request_layout, note.bytes, note.at);
  Located rest = Located{note.bytes, note.at}.from(mpa::startup_size);
  if (startup.negotiation) {
    list.add_header(mpa::negotiation_layout, rest.bytes, rest.offset);
    rest = rest.from(mpa::negotiation_layout.size);
  }
  add_hex(mpa::private_data, rest.bytes, list, rest.extent(rest.bytes.size()));
  list.close();
}

void describe_framing(const Fpdu& fpdu, Located head, FrameNumber frame, bool in_frame,
                      FieldList& list) {
  const std::uint32_t length = fpdu.ulpdu_length();
  const Extent crc =
      in_frame && fpdu.crc_at != Fpdu::nowhere ? Extent{fpdu.crc_at, mpa::crc_size} : Extent{};
  Extent whole = head.extent(mpa::length_size);
  if (whole.length != 0 && crc.length != 0) whole.length = crc.offset + crc.length - whole.offset;
  list.open(mpa::fpdu, whole);
  list.add_from(mpa::ulpdu_length, head.bytes, head.offset);
  list.add(mpa::padding, mpa::fpdu_size(length) - mpa::length_size - length - mpa::crc_size);
  if (fpdu.markers != 0) list.add(mpa::marker_count, fpdu.markers);
  if (fpdu.span.first.frame != frame) list.add(mpa::starts_in, fpdu.span.first.frame);
  if (fpdu.has_crc) list.add(mpa::crc, fpdu.crc, crc);
  list.add(mpa::crc_status, static_cast<int>(fpdu.crc_status));
  list.close();
}

void describe_terminate(Located body, FrameNumber offender, FieldList& list) {
  namespace term = rdmap::term;
  const auto terminate = rdmap::read_terminate(body.bytes);
  if (!terminate) return;
  list.open(term::title, body.extent(body.bytes.size()));
  list.add(term::layer, terminate->layer, body.extent(1));
  list.add(term::type, terminate->type, body.extent(1));
  list.add(term::code, terminate->code, body.from(1).extent(1));
  list.add_text(term::reason, terminate->reason());
  if (terminate->siw_layout) list.add(term::siw_layout);
  if (terminate->segment_length) {
    list.add(term::segment_length, *terminate->segment_length, body.from(4).extent(2));
  }
  const Bytes quoted = terminate->ddp_header;
  add_hex(term::ddp_header, quoted, list, body.from(6).extent(quoted.size()));
  add_hex(term::read_header, terminate->read_header, list);
  if (!quoted.empty()) list.add_text(term::message, ddp::describe(ddp::Header{quoted.data()}));
  if (offender != 0) list.add(term::frame, offender);
  list.close();
}

void describe_fpdu(const FpduNote& note, FieldList& list) {
  const Fpdu& fpdu = note.fpdu;
  const bool in_frame = note.frame == fpdu.span.last.frame;
  const Located head{Bytes{fpdu.head}.first(fpdu.head_size),
                     in_frame ? fpdu.head_at : Fpdu::nowhere};
  describe_framing(fpdu, head, note.frame, in_frame, list);

  const ddp::Header header = fpdu.header();
  const Located segment = head.from(mpa::length_size);
  list.open(ddp::title, segment.extent(header.size()));
  using Fields = std::span<const Field* const>;
  for (const Field* field :
       header.tagged() ? Fields{ddp::tagged_fields} : Fields{ddp::untagged_fields}) {
    list.add_from(*field, segment.bytes, segment.offset);
  }
  list.close();

  const rdmap::OpcodeRow& row = header.row();
  const Located body{fpdu.body(), segment.from(header.size()).offset};
  list.open_header(rdmap::layout, segment.bytes, segment.offset);
  if (row.invalidates) list.add_from(rdmap::invalidate_stag, segment.bytes, segment.offset);
  if (row.has_payload) list.add(rdmap::payload_length, fpdu.body_length());
  if (row.body != nullptr && !body.bytes.empty()) {
    list.add_header(*row.body, body.bytes, body.offset);
  }
  if (header.opcode() == rdmap::terminate) {
    describe_terminate(body, note.related, list);
  } else if (note.related != 0) {
    list.add(rdmap::request_in, note.related);
  }
  list.close();
}

}  // namespace

void describe_iwarp(const Packet& packet, const Hindsight& hindsight, FieldList& list) {
  if (packet.kind != PacketKind::tcp || hindsight.iwarp == nullptr) return;
  const IwarpLog& log = *hindsight.iwarp;
  if (const StartupNote* startup = log.startup_in(packet.frame)) describe_startup(*startup, list);
  log.for_each_fpdu_in(packet.frame, [&](const FpduNote& note) { describe_fpdu(note, list); });
}

void catalog_iwarp(FieldCatalog& catalog) {
  for (const Layout* layout :
       {&mpa::request_layout, &mpa::reply_layout, &mpa::negotiation_layout}) {
    catalog.add(*layout);
  }
  for (const Field* field :
       {&mpa::private_data, &mpa::fpdu, &mpa::ulpdu_length, &mpa::padding, &mpa::marker_count,
        &mpa::starts_in, &mpa::crc, &mpa::crc_status, &ddp::title}) {
    catalog.add(*field);
  }
  for (const Field* field : ddp::tagged_fields) catalog.add(*field);
  for (const Field* field : ddp::untagged_fields) catalog.add(*field);
  catalog.add(rdmap::layout);
  for (const Field* field : {&rdmap::invalidate_stag, &rdmap::payload_length, &rdmap::request_in}) {
    catalog.add(*field);
  }
  for (const rdmap::OpcodeRow& row : rdmap::opcode_table) {
    if (row.body != nullptr) catalog.add(*row.body);
  }
  for (const Field* field : rdmap::term::all) catalog.add(*field);
}

}  // namespace rdmascope
