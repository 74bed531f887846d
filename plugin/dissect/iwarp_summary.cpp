#include <fmt/format.h>

#include <iterator>

#include "dissect/summary.h"
#include "wire/iwarp/ddp.h"
#include "wire/iwarp/mpa.h"
#include "wire/iwarp/terminate.h"

namespace rdmascope::plugin {

[[gnu::noinline]] void summarise_iwarp(Session& session, Summary& summary) {
  // A segment can hold hundreds of FPDUs.
  constexpr unsigned most_listed = 3;
  summary.protocol = "iWARP";
  std::string& text = summary.line;
  unsigned fpdus = 0;
  bool damaged = false;
  for (const FieldValue& value : session.fields()) {
    const Field* field = value.field;
    if (field == &mpa::request_layout.heading || field == &mpa::reply_layout.heading) {
      text = field->title;
    } else if (field == &mpa::rejected && value.number != 0) {
      summary.remarks += "[Rejected] ";
    } else if (field == &mpa::crc_status) {
      damaged = damaged || static_cast<CrcStatus>(value.number) == CrcStatus::bad;
    } else if (field == &rdmap::term::reason) {
      summary.remarks.append("[").append(value.bytes.begin(), value.bytes.end()).append("] ");
    } else if (field == &rdmap::opcode && ++fpdus <= most_listed) {
      const std::string_view name = name_of(field->names, value.number);
      text.append(text.empty() ? "" : ", ").append(name.empty() ? "Unknown opcode" : name);
    } else if (field == &rdmap::payload_length && fpdus <= most_listed) {
      fmt::format_to(std::back_inserter(text), " Len={}", value.number);
    }
  }
  if (fpdus > most_listed) text += fmt::format(" and {} more", fpdus - most_listed);
  summary.details_at = text.size();
  if (damaged) summary.remarks += "[Bad MPA CRC] ";
}

}  // namespace rdmascope::plugin
