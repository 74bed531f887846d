// epan's list has the last record of the stream at its head.
#include "statistics/follow/transcript.h"

#include <string>

namespace rdmascope::plugin {

GList* Transcript::insert(GList* later) {
  auto* record = g_new0(follow_record_t, 1);
  record->data = g_byte_array_new();
  if (later == nullptr) return out_.payload = g_list_prepend(out_.payload, record);
  GList* link = g_list_alloc();
  *link = {record, later->next, later};
  if (later->next != nullptr) later->next->prev = link;
  return later->next = link;
}

void Transcript::write(GList* link, bool from_server, Bytes bytes, std::string_view remark) {
  auto& record = *static_cast<follow_record_t*>(link->data);
  out_.bytes_written[record.is_server ? 1 : 0] -= record.data->len;
  g_byte_array_set_size(record.data, 0);
  g_byte_array_append(record.data, bytes.data(), bytes.size());
  g_byte_array_append(record.data, reinterpret_cast<const guint8*>(remark.data()), remark.size());
  record.is_server = from_server;
  record.packet_num = info_->num;
  record.abs_ts = info_->abs_ts;
  out_.bytes_written[from_server ? 1 : 0] += record.data->len;
}

void Transcript::erase(GList* link) {
  write(link, false, {}, "");
  g_byte_array_free(static_cast<follow_record_t*>(link->data)->data, true);
  g_free(link->data);
  out_.payload = g_list_delete_link(out_.payload, link);
}

void Transcript::name_hosts(const Packet& packet, bool from_server) {
  if (out_.client_ip.type != AT_NONE) return;
  const auto name = [](address& end, const std::string& text) {
    alloc_address_wmem(nullptr, &end, AT_STRINGZ, static_cast<int>(text.size() + 1), text.c_str());
  };
  name(out_.client_ip, (from_server ? packet.dst : packet.src).text());
  name(out_.server_ip, (from_server ? packet.src : packet.dst).text());
}

void Transcript::name_port(bool of_server, std::uint32_t port) {
  (of_server ? out_.server_port : out_.client_port) = port;
}

}  // namespace rdmascope::plugin
