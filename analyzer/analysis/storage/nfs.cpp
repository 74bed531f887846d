#include "analysis/storage/nfs.h"

#include "analysis/storage/nfs_operations.h"
#include "analysis/storage/status.h"
#include "analysis/storage/xdr.h"

namespace rdmascope::storage::nfs {
namespace {

enum : std::uint32_t { rdma_msg = 0, rdma_nomsg = 1, rdma_error = 4 };
enum : std::uint32_t { rpc_call = 0, rpc_reply = 1 };
constexpr std::uint32_t rpc_version = 2;
constexpr std::uint32_t rpcsec_gss = 6;
/// Far more than any client sends, and small enough to tell a header from other bytes.
constexpr std::uint32_t most_segments = 1024;

/// What precedes the RPC message.
struct TransportHeader {
  bool valid = false;
  /// Only a client's message has one.
  bool has_read_list = false;
  std::uint32_t type = 0;
};

void read_segment(XdrReader& xdr, Pdu& pdu) {
  RemoteBuffer buffer;
  buffer.rkey = xdr.word();
  buffer.length = xdr.word();
  buffer.address = xdr.hyper();
  if (xdr.ok() && buffer.length != 0) pdu.buffers.push_back(buffer);
}

bool read_chunk_of_segments(XdrReader& xdr, Pdu& pdu) {
  std::uint32_t segments = xdr.word();
  if (segments > most_segments) return false;
  while (segments-- > 0 && xdr.ok()) read_segment(xdr, pdu);
  return true;
}

/// A header that is cut short after its first four words is still valid.
TransportHeader read_transport_header(XdrReader& xdr, Pdu& pdu) {
  TransportHeader header;
  pdu.id = xdr.word();
  const std::uint32_t version = xdr.word();
  pdu.credits = xdr.word();
  header.type = xdr.word();
  if (!xdr.ok() || version != 1) return header;
  if (header.type != rdma_msg && header.type != rdma_nomsg) {
    header.valid = header.type == rdma_error;
    return header;
  }
  // Each entry of a list follows a 1, and a 0 ends the list.
  std::uint32_t more = xdr.word();
  for (; more == 1; more = xdr.word()) {
    if (xdr.word() % 4 != 0) return header;
    read_segment(xdr, pdu);
    header.has_read_list = !pdu.buffers.empty();
  }
  if (more != 0) return header;
  for (more = xdr.word(); more == 1; more = xdr.word()) {
    if (!read_chunk_of_segments(xdr, pdu)) return header;
  }
  if (more != 0) return header;
  more = xdr.word();
  header.valid = more == 0 || (more == 1 && read_chunk_of_segments(xdr, pdu));
  return header;
}

/// Leaves `xdr` at the arguments.
void read_credentials(XdrReader& xdr, Pdu& call) {
  constexpr std::uint32_t integrity = 2;
  constexpr std::uint32_t privacy = 3;
  if (xdr.word() == rpcsec_gss) {
    XdrReader credential = xdr;
    credential.skip(16);
    const std::uint32_t service = credential.word();
    if (service == integrity) call.wrapping = Wrapping::checksummed;
    if (service == privacy) call.wrapping = Wrapping::encrypted;
  }
  xdr.skip_opaque();
  xdr.word();
  xdr.skip_opaque();
  if (call.wrapping == Wrapping::checksummed) xdr.skip(8);
  if (call.wrapping == Wrapping::encrypted) xdr = XdrReader{{}};
}

void read_reply(XdrReader& xdr, Pdu& reply) {
  const std::uint32_t denied = xdr.word();
  if (denied == 0) {
    xdr.word();
    xdr.skip_opaque();
  }
  const std::uint32_t reason = xdr.word();
  if (!xdr.ok() || denied > 1 || reason > 0xff) return;
  if (denied != 0 || reason != 0) {
    reply.status = (denied != 0 ? rpc_denial : rpc_accept_error) + reason;
    return;
  }
  reply.accepted = true;
  if (const std::uint32_t status = xdr.word(); xdr.ok()) reply.status = status;
  // A checksummed body starts with its length and a sequence number.
  xdr.word();
  if (const std::uint32_t status = xdr.word(); xdr.ok()) reply.checksummed_status = status;
}

/// Reads what follows an RPC message's XID, and returns the program of a call. `pdu` stays
/// unreadable if that is no RPC message, or too little of one.
std::uint32_t read_rpc(XdrReader& xdr, Pdu& pdu) {
  const std::uint32_t direction = xdr.word();
  if (!xdr.ok()) return 0;
  if (direction == rpc_reply) {
    pdu.kind = Pdu::Kind::completion;
    read_reply(xdr, pdu);
    return 0;
  }
  if (direction != rpc_call || (xdr.word() != rpc_version && xdr.ok())) return 0;
  pdu.kind = Pdu::Kind::command;
  pdu.operation = &unseen_call;
  Procedure procedure;
  procedure.program = xdr.word();
  procedure.version = xdr.word();
  procedure.number = xdr.word();
  if (xdr.ok()) {
    read_credentials(xdr, pdu);
    read_arguments(procedure, xdr, pdu);
  }
  return procedure.program;
}

}  // namespace

Sender probe(Bytes send) {
  XdrReader xdr{send};
  Pdu pdu;
  const TransportHeader header = read_transport_header(xdr, pdu);
  if (!header.valid || pdu.credits == 0) return Sender::not_rpc;
  if (header.type == rdma_error) return Sender::unknown;
  if (header.type == rdma_nomsg) {
    if (pdu.buffers.empty()) return Sender::not_rpc;
    return header.has_read_list ? Sender::client : Sender::unknown;
  }
  const std::uint32_t xid = xdr.word();
  if (!xdr.ok()) return header.has_read_list ? Sender::client : Sender::unknown;
  if (xid != pdu.id) return Sender::not_rpc;
  const std::uint32_t program = read_rpc(xdr, pdu);
  if (program == nfs_program || program == acl_program) return Sender::client;
  return pdu.kind != Pdu::Kind::unreadable || !xdr.ok() ? Sender::unknown : Sender::not_rpc;
}

Pdu read_send(Bytes send, bool from_client) {
  XdrReader xdr{send};
  Pdu pdu;
  const TransportHeader header = read_transport_header(xdr, pdu);
  if (!header.valid) return {};
  if (header.type == rdma_error) {
    pdu.kind = Pdu::Kind::completion;
    pdu.status = rpc_rdma_error + (xdr.word() & 0xff);
    return pdu;
  }
  pdu.body_in_chunk = header.type == rdma_nomsg;
  if (!pdu.body_in_chunk) {
    if (xdr.word() != pdu.id && xdr.ok()) return {};
    read_rpc(xdr, pdu);
    if (pdu.kind == Pdu::Kind::unreadable && xdr.ok()) return {};
  }
  if (pdu.kind == Pdu::Kind::unreadable) {
    pdu.kind = from_client ? Pdu::Kind::command : Pdu::Kind::completion;
    if (from_client) pdu.operation = &unseen_call;
  }
  // A call only asks for credits; a reply grants them.
  if (pdu.kind == Pdu::Kind::command) pdu.credits = 0;
  return pdu;
}

Pdu read_chunk(Bytes data) {
  XdrReader xdr{data};
  Pdu pdu;
  pdu.id = xdr.word();
  read_rpc(xdr, pdu);
  if (pdu.kind == Pdu::Kind::unreadable) pdu.kind = Pdu::Kind::other;
  return pdu;
}

std::optional<std::uint32_t> status_of(const Pdu& reply, const Operation& operation,
                                       Wrapping wrapping) {
  if (!reply.accepted) return reply.status;
  if (&operation == &null_call) return 0;
  if (wrapping == Wrapping::encrypted) return hidden_status;
  return wrapping == Wrapping::checksummed ? reply.checksummed_status : reply.status;
}

}  // namespace rdmascope::storage::nfs
