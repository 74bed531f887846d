#include "dissect/fields.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <deque>
#include <vector>

#include "dissect/analysis_fields.h"
#include "dissect/describe.h"
#include "dissect/storage_fields.h"
#include "wireshark_api.h"

namespace rdmascope::plugin {
namespace {

// epan keeps pointers into all of these.
absl::flat_hash_map<const Field*, RegisteredField> field_registry;
std::vector<hf_register_info> field_definitions;
std::vector<int*> field_subtrees;
std::deque<std::vector<value_string>> value_tables;

const value_string* value_table(std::span<const ValueName> names) {
  std::vector<value_string>& table = value_tables.emplace_back();
  for (const ValueName& entry : names) table.push_back({entry.value, entry.name});
  table.push_back({0, nullptr});
  return table.data();
}

/// Chooses the mark that the packet list puts beside a related frame.
ft_framenum_type link_kind(const Field& field) {
  if (&field == &analysis_field::acks_frame) return FT_FRAMENUM_ACK;
  if (&field == &analysis_field::read_request || &field == &analysis_field::cnp_for ||
      &field == &analysis_field::nak_for || &field == &storage_field::command_in) {
    return FT_FRAMENUM_REQUEST;
  }
  if (&field == &analysis_field::cnp_in || &field == &analysis_field::nak_in ||
      &field == &storage_field::completion_in) {
    return FT_FRAMENUM_RESPONSE;
  }
  return &field == &analysis_field::retransmission_of ? FT_FRAMENUM_RETRANS_PREV : FT_FRAMENUM_NONE;
}

void define_bits(const Field& field, header_field_info& definition, RegisteredField& entry) {
  constexpr ftenum by_size[] = {FT_UINT64, FT_UINT8,  FT_UINT16, FT_UINT24, FT_UINT32,
                                FT_UINT40, FT_UINT48, FT_UINT56, FT_UINT64};
  const unsigned bytes = field.bits.byte_count();
  entry.wide = bytes == 0 || bytes > 4;
  if (field.bits.count != bytes * 8) {
    entry.shift = bytes * 8 - field.bits.first % 8 - field.bits.count;
    definition.bitmask = ((guint64{1} << field.bits.count) - 1) << entry.shift;
  }
  if (field.display == Display::flag) {
    definition.type = FT_BOOLEAN;
    definition.display = definition.bitmask != 0 ? static_cast<int>(bytes * 8) : BASE_NONE;
    return;
  }
  definition.type = by_size[bytes];
  definition.display = field.display == Display::hex ? BASE_HEX : BASE_DEC;
  if (!field.names.empty() && !entry.wide) definition.strings = value_table(field.names);
}

hf_register_info define(const Field& field, RegisteredField& entry) {
  hf_register_info result{
      &entry.id, {field.title, field.name, FT_NONE, BASE_NONE, nullptr, 0, nullptr, HFILL}};
  header_field_info& definition = result.hfinfo;
  switch (field.display) {
    case Display::decimal:
    case Display::hex:
    case Display::flag:
      define_bits(field, definition, entry);
      break;
    case Display::marker:
      definition.type = FT_BOOLEAN;
      break;
    case Display::gid:
      definition.type = FT_IPv6;
      break;
    case Display::bytes:
      definition.type = FT_BYTES;
      break;
    case Display::text:
      definition.type = FT_STRING;
      break;
    case Display::frame:
      definition.type = FT_FRAMENUM;
      definition.strings = FRAMENUM_TYPE(link_kind(field));  // NOLINT(performance-no-int-to-ptr)
      break;
    case Display::seconds:
      definition.type = FT_RELATIVE_TIME;
      break;
    case Display::group:
      field_subtrees.push_back(&entry.subtree);
      break;
  }
  return result;
}

void define_catalog(int protocol) {
  // The map is filled first, since an insertion moves its entries.
  for (const Field* field : field_catalog().fields()) field_registry[field];
  field_registry[&rdma_protocol].id = protocol;
  field_subtrees.push_back(&field_registry[&rdma_protocol].subtree);
  for (const Field* field : analysis_field::all) field_registry[field].analysis = true;
  for (const Field* field : storage_field::all) field_registry[field].analysis = true;
  for (const Field* field : field_catalog().fields()) {
    field_definitions.push_back(define(*field, field_registry[field]));
  }
}

}  // namespace

void register_fields(int protocol) {
  define_catalog(protocol);
  proto_register_field_array(protocol, field_definitions.data(),
                             static_cast<int>(field_definitions.size()));
  proto_register_subtree_array(field_subtrees.data(), static_cast<int>(field_subtrees.size()));
}

const RegisteredField& registered(const Field& field) {
  const auto found = field_registry.find(&field);
  if (found == field_registry.end()) REPORT_DISSECTOR_BUG("%s is not in the catalog", field.name);
  return found->second;
}

const FieldValue* find_value(std::span<const FieldValue> values, const Field& field) {
  const auto found = std::find_if(values.begin(), values.end(),
                                  [&](const FieldValue& value) { return value.field == &field; });
  return found != values.end() ? &*found : nullptr;
}

}  // namespace rdmascope::plugin
