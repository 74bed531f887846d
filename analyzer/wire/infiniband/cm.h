// Connection manager messages (IBTA volume 1, 12.6) and RDMA-CM's address header (annex A11).
// Offsets count from the end of the MAD's common header.
#pragma once

#include "wire/field.h"

namespace rdmascope::cm {

enum Message : std::uint16_t {
  req = 0x10,
  mra = 0x11,
  rej = 0x12,
  rep = 0x13,
  rtu = 0x14,
  dreq = 0x15,
  drep = 0x16,
  sidr_req = 0x17,
  sidr_rep = 0x18,
};

inline constexpr ValueName message_names[] = {
    {req, "REQ"},           {mra, "MRA"},   {rej, "REJ"},   {rep, "REP"},
    {rtu, "RTU"},           {dreq, "DREQ"}, {drep, "DREP"}, {sidr_req, "SIDR_REQ"},
    {sidr_rep, "SIDR_REP"}, {0x19, "LAP"},  {0x1a, "APR"}};
inline constexpr ValueName transport_names[] = {{0, "RC"}, {1, "UC"}, {2, "RD"}, {3, "XRC"}};
inline constexpr ValueName mtu_names[] = {
    {1, "256"}, {2, "512"}, {3, "1024"}, {4, "2048"}, {5, "4096"}};
inline constexpr ValueName subject_names[] = {{0, "REQ"}, {1, "REP"}, {2, "other"}};
inline constexpr ValueName reject_names[] = {{1, "no QP available"},
                                             {2, "no EE context available"},
                                             {3, "no resources"},
                                             {4, "timeout"},
                                             {5, "unsupported request"},
                                             {6, "invalid communication ID"},
                                             {7, "invalid communication instance"},
                                             {8, "invalid service ID: nobody listens"},
                                             {9, "invalid transport type"},
                                             {10, "stale connection"},
                                             {11, "RDC does not exist"},
                                             {12, "primary GID rejected"},
                                             {13, "primary LID rejected"},
                                             {14, "invalid primary SL"},
                                             {15, "invalid primary traffic class"},
                                             {16, "invalid primary hop limit"},
                                             {17, "invalid primary packet rate"},
                                             {18, "alternate GID rejected"},
                                             {19, "alternate LID rejected"},
                                             {20, "invalid alternate SL"},
                                             {21, "invalid alternate traffic class"},
                                             {22, "invalid alternate hop limit"},
                                             {23, "invalid alternate packet rate"},
                                             {24, "port and CM redirection"},
                                             {25, "port redirection"},
                                             {26, "invalid path MTU"},
                                             {27, "too few responder resources"},
                                             {28, "refused by the application"},
                                             {29, "invalid RNR retry count"},
                                             {30, "duplicate communication ID"},
                                             {31, "unsupported class version"},
                                             {32, "invalid primary flow label"},
                                             {33, "invalid alternate flow label"},
                                             {35, "unsupported vendor option"}};
inline constexpr ValueName sidr_status_names[] = {{0, "success"},
                                                  {1, "service ID not supported"},
                                                  {2, "refused by the application"},
                                                  {3, "no QP available"},
                                                  {4, "redirection"},
                                                  {5, "unsupported class version"}};

/// Bits [bit, bit + count) from the top of a byte.
constexpr Bits at(int byte, int bit, int count) {
  return {static_cast<std::uint16_t>(byte * 8 + bit), static_cast<std::uint16_t>(count)};
}

inline constexpr Field message{"rdma.cm.message", "Message", {0, 16}, Display::hex, message_names};
inline constexpr Field local_id{"rdma.cm.local_id", "Sender's communication ID", at(0, 0, 32),
                                Display::hex};
inline constexpr Field remote_id{"rdma.cm.remote_id", "Receiver's communication ID", at(4, 0, 32),
                                 Display::hex};

namespace request {
inline constexpr Field service_id{"rdma.cm.req.service_id", "Service ID", at(8, 0, 64),
                                  Display::hex};
inline constexpr Field ca_guid{"rdma.cm.req.ca_guid", "Adapter GUID", at(16, 0, 64), Display::hex};
inline constexpr Field qp{"rdma.cm.req.qp", "Sender's QP", at(32, 0, 24), Display::hex};
inline constexpr Field responder_resources{"rdma.cm.req.responder_resources",
                                           "READs accepted at once", at(35, 0, 8)};
inline constexpr Field initiator_depth{"rdma.cm.req.initiator_depth", "READs issued at once",
                                       at(39, 0, 8)};
inline constexpr Field cm_timeout{"rdma.cm.req.cm_timeout", "CM response timeout exponent",
                                  at(43, 0, 5)};
inline constexpr Field transport{"rdma.cm.req.transport", "Transport", at(43, 5, 2),
                                 Display::decimal, transport_names};
inline constexpr Field start_psn{"rdma.cm.req.start_psn", "First PSN expected", at(44, 0, 24)};
inline constexpr Field retry_count{"rdma.cm.req.retry_count", "Retry count", at(47, 5, 3)};
inline constexpr Field pkey{"rdma.cm.req.pkey", "Partition key", at(48, 0, 16), Display::hex};
inline constexpr Field mtu{"rdma.cm.req.mtu", "Path MTU", at(50, 0, 4), Display::decimal,
                           mtu_names};
inline constexpr Field rnr_retry{"rdma.cm.req.rnr_retry", "RNR retry count", at(50, 5, 3)};
inline constexpr Field cm_retries{"rdma.cm.req.cm_retries", "CM retries", at(51, 0, 4)};
inline constexpr Field local_lid{"rdma.cm.req.local_lid", "Sender's LID", at(52, 0, 16)};
inline constexpr Field remote_lid{"rdma.cm.req.remote_lid", "Receiver's LID", at(54, 0, 16)};
inline constexpr Field local_gid{"rdma.cm.req.local_gid", "Sender's GID", at(56, 0, 128),
                                 Display::gid};
inline constexpr Field remote_gid{"rdma.cm.req.remote_gid", "Receiver's GID", at(72, 0, 128),
                                  Display::gid};
inline constexpr Field flow_label{"rdma.cm.req.flow_label", "Flow label", at(88, 0, 20),
                                  Display::hex};
inline constexpr Field tclass{"rdma.cm.req.tclass", "Traffic class", at(92, 0, 8)};
inline constexpr Field hop_limit{"rdma.cm.req.hop_limit", "Hop limit", at(93, 0, 8)};
inline constexpr Field sl{"rdma.cm.req.sl", "Service level", at(94, 0, 4)};
inline constexpr Field ack_timeout{"rdma.cm.req.ack_timeout", "ACK timeout exponent", at(95, 0, 5)};
inline constexpr const Field* fields[] = {&local_id,
                                          &service_id,
                                          &ca_guid,
                                          &qp,
                                          &responder_resources,
                                          &initiator_depth,
                                          &cm_timeout,
                                          &transport,
                                          &start_psn,
                                          &retry_count,
                                          &pkey,
                                          &mtu,
                                          &rnr_retry,
                                          &cm_retries,
                                          &local_lid,
                                          &remote_lid,
                                          &local_gid,
                                          &remote_gid,
                                          &flow_label,
                                          &tclass,
                                          &hop_limit,
                                          &sl,
                                          &ack_timeout};
inline constexpr Layout layout{heading("rdma.cm.req", "Connection request"), 140, fields};
}  // namespace request

namespace reply {
inline constexpr Field qp{"rdma.cm.rep.qp", "Sender's QP", at(12, 0, 24), Display::hex};
inline constexpr Field start_psn{"rdma.cm.rep.start_psn", "First PSN expected", at(20, 0, 24)};
inline constexpr Field responder_resources{"rdma.cm.rep.responder_resources",
                                           "READs accepted at once", at(24, 0, 8)};
inline constexpr Field initiator_depth{"rdma.cm.rep.initiator_depth", "READs issued at once",
                                       at(25, 0, 8)};
inline constexpr Field rnr_retry{"rdma.cm.rep.rnr_retry", "RNR retry count", at(27, 0, 3)};
inline constexpr Field ca_guid{"rdma.cm.rep.ca_guid", "Adapter GUID", at(28, 0, 64), Display::hex};
inline constexpr const Field* fields[] = {
    &local_id,        &remote_id, &qp,     &start_psn, &responder_resources,
    &initiator_depth, &rnr_retry, &ca_guid};
inline constexpr Layout layout{heading("rdma.cm.rep", "Connection reply"), 36, fields};
}  // namespace reply

namespace reject {
inline constexpr Field subject{"rdma.cm.rej.subject", "Message rejected", at(8, 0, 2),
                               Display::decimal, subject_names};
inline constexpr Field reason{"rdma.cm.rej.reason", "Reason", at(10, 0, 16), Display::decimal,
                              reject_names};
inline constexpr Field private_data{"rdma.cm.rej.private_data", "Start of the private data",
                                    at(84, 0, 64), Display::bytes};
inline constexpr const Field* fields[] = {&local_id, &remote_id, &subject, &reason, &private_data};
inline constexpr Layout layout{heading("rdma.cm.rej", "Connection reject"), 92, fields};
}  // namespace reject

namespace receipt {
inline constexpr Field wait{"rdma.cm.mra.timeout", "Exponent of the extra wait", at(9, 0, 5)};
inline constexpr const Field* fields[] = {&local_id, &remote_id, &wait};
inline constexpr Layout layout{heading("rdma.cm.mra", "Message receipt acknowledgement"), 10,
                               fields};
}  // namespace receipt

namespace disconnect {
inline constexpr Field qp{"rdma.cm.dreq.qp", "Receiver's QP", at(8, 0, 24), Display::hex};
inline constexpr const Field* fields[] = {&local_id, &remote_id, &qp};
inline constexpr Layout layout{heading("rdma.cm.dreq", "Disconnection request"), 12, fields};
}  // namespace disconnect

namespace lookup {
inline constexpr Field service_id{"rdma.cm.sidr_req.service_id", "Service ID", at(8, 0, 64),
                                  Display::hex};
inline constexpr const Field* fields[] = {&local_id, &service_id};
inline constexpr Layout layout{heading("rdma.cm.sidr_req", "Service ID resolution request"), 16,
                               fields};
}  // namespace lookup

namespace lookup_reply {
inline constexpr Field status{"rdma.cm.sidr_rep.status", "Status", at(4, 0, 8), Display::decimal,
                              sidr_status_names};
inline constexpr Field qp{"rdma.cm.sidr_rep.qp", "QP", at(8, 0, 24), Display::hex};
inline constexpr Field qkey{"rdma.cm.sidr_rep.qkey", "Queue key", at(20, 0, 32), Display::hex};
inline constexpr const Field* fields[] = {&local_id, &status, &qp, &qkey};
inline constexpr Layout layout{heading("rdma.cm.sidr_rep", "Service ID resolution reply"), 24,
                               fields};
}  // namespace lookup_reply

/// RTU, DREP, LAP and APR, of which we read only the IDs.
inline constexpr const Field* id_fields[] = {&local_id, &remote_id};
inline constexpr Layout plain_layout{heading("rdma.cm.ids", "Connection manager message"), 8,
                                     id_fields};

/// Starts the private data of a REQ or SIDR_REQ whose service ID is RDMA-CM's.
namespace ip_header {
inline constexpr Field ip_version{"rdma.cm.ip.version", "IP version", at(1, 0, 4)};
inline constexpr Field src_port{"rdma.cm.ip.src_port", "Source port", at(2, 0, 16)};
inline constexpr Field src{"rdma.cm.ip.src", "Source address", at(4, 0, 128), Display::gid};
inline constexpr Field dst{"rdma.cm.ip.dst", "Destination address", at(20, 0, 128), Display::gid};
inline constexpr const Field* fields[] = {&ip_version, &src_port, &src, &dst};
inline constexpr Layout layout{heading("rdma.cm.ip", "RDMA-CM address header"), 36, fields};
inline constexpr Field service_port{"rdma.cm.ip.dst_port", "Listening port", {0, 16}};
}  // namespace ip_header

constexpr bool is_rdma_cm_service(std::uint64_t service_id) { return service_id >> 24 == 1; }

constexpr const Layout& layout_of(std::uint16_t attribute) {
  switch (attribute) {
    case req:
      return request::layout;
    case rep:
      return reply::layout;
    case rej:
      return reject::layout;
    case mra:
      return receipt::layout;
    case dreq:
      return disconnect::layout;
    case sidr_req:
      return lookup::layout;
    case sidr_rep:
      return lookup_reply::layout;
    default:
      return plain_layout;
  }
}

}  // namespace rdmascope::cm
