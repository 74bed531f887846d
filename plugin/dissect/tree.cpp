#include "dissect/tree.h"

#include <algorithm>
#include <array>
#include <string>

#include "base/text.h"
#include "dissect/experts.h"
#include "dissect/fields.h"
#include "dissect/summary.h"

namespace rdmascope::plugin {
namespace {

proto_item* add_duration(proto_tree* tree, int id, tvbuff_t* frame, int at, int length,
                         Nanos duration) {
  nstime_t time{duration / second, static_cast<int>(duration % second)};
  if (!PTREE_DATA(tree)->visible) return proto_tree_add_time(tree, id, frame, at, length, &time);
  static std::string text;
  text = human_duration(duration);
  // A filter compares seconds, so those are shown too.
  return proto_tree_add_time_format_value(tree, id, frame, at, length, &time, "%s (%.9f seconds)",
                                          text.c_str(), to_seconds(duration));
}

proto_item* add_value(proto_tree* tree, const RegisteredField& field, const FieldValue& value,
                      tvbuff_t* frame, int at, int length) {
  const int id = field.id;
  const std::uint64_t bits = value.number << field.shift;
  const std::uint8_t* bytes = value.bytes.data();
  switch (value.field->display) {
    case Display::decimal:
    case Display::hex:
      return field.wide
                 ? proto_tree_add_uint64(tree, id, frame, at, length, bits)
                 : proto_tree_add_uint(tree, id, frame, at, length, static_cast<guint32>(bits));
    case Display::frame:
      // The caller has made it one of Wireshark's own frame numbers, which have 32 bits.
      return proto_tree_add_uint(tree, id, frame, at, length, static_cast<guint32>(value.number));
    case Display::flag:
      return proto_tree_add_boolean(tree, id, frame, at, length, bits);
    case Display::marker:
      return proto_tree_add_boolean_format(tree, id, frame, at, length, 1, "%s",
                                           value.field->title);
    case Display::gid:
      return proto_tree_add_ipv6(tree, id, frame, at, length,
                                 reinterpret_cast<const ws_in6_addr*>(bytes));
    case Display::bytes:
      return proto_tree_add_bytes_with_length(tree, id, frame, at, length, bytes,
                                              static_cast<int>(value.bytes.size()));
    case Display::text:
      return proto_tree_add_string(tree, id, frame, at, length,
                                   reinterpret_cast<const char*>(bytes));
    case Display::seconds:
      return add_duration(tree, id, frame, at, length, static_cast<Nanos>(value.number));
    case Display::group:
      break;
  }
  return proto_tree_add_item(tree, id, frame, at, length, ENC_NA);
}

proto_item* draw_value(proto_tree* tree, const RegisteredField& field, const FieldValue& value,
                       tvbuff_t* frame) {
  if (tree == nullptr) return nullptr;
  const std::uint32_t size = tvb_captured_length(frame);
  const std::uint32_t at = value.extent.offset < size ? value.extent.offset : 0;
  const std::uint32_t length =
      value.extent.offset < size ? std::min(value.extent.length, size - at) : 0;
  proto_item* item =
      add_value(tree, field, value, frame, static_cast<int>(at), static_cast<int>(length));
  // When the tree is not shown, epan skips a field that no filter needs and returns its parent.
  if (length == 0 && value.depth != 0 && item != tree) proto_item_set_generated(item);
  return item;
}

}  // namespace

proto_tree* draw_tree(Session& session, tvbuff_t* frame, packet_info* info, proto_tree* tree) {
  constexpr std::size_t deepest = 15;
  std::array<proto_tree*, deepest + 2> parents{tree};
  const bool noteworthy = session.may_need_expert();
  for (FieldValue value : session.fields()) {
    const RegisteredField& field = registered(*value.field);
    if (field.analysis && !session.analyses()) continue;
    if (value.field->display == Display::frame) {
      value.number = session.numbers().shown_as(value.number);
      if (value.number == 0) continue;
    }
    const std::size_t depth = std::min<std::size_t>(value.depth, deepest);
    proto_item* item = draw_value(parents[depth], field, value, frame);
    if (value.field->display == Display::group) {
      parents[depth + 1] = proto_item_add_subtree(item, field.subtree);
      if (depth == 0 && tree != nullptr && PTREE_DATA(tree)->visible) {
        const Summary& summary = summarise(session);
        if (summary.line.starts_with(summary.protocol)) {
          proto_item_set_text(item, "RDMA, %s", summary.line.c_str());
        } else {
          proto_item_set_text(item, "RDMA, %s%s%s", summary.protocol,
                              summary.line.empty() ? "" : ": ", summary.line.c_str());
        }
      }
    } else if (noteworthy) {
      raise_experts(session, value, frame, info, item);
    }
  }
  return parents[1];
}

}  // namespace rdmascope::plugin
