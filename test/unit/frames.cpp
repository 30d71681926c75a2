#include "runtime/protocol/frames.hpp"

#include "catch.hpp"
#include "dice.hpp"
#include "runtime/link/ring.hpp"
#include "runtime/protocol/codec.hpp"

namespace flotilla::test {

TEST_CASE("a message keeps its fields, and no part of one decodes") {
    const KernelCall call{ProgramId{7}, 2, 1, {}, {64, 1, 1}, {}, {arg::Value::of(Bytes(3)), arg::Local{128}}};
    const Step step{StepId{9}, {{StepId{4}, WaitKind::needs}}, CL_SUCCESS, false, Content::good, true,
                    false,     op::Run{DeviceSlot{1}, call}};
    Bytes bytes = wire::encode(Message(msg::Steps{{step}}));

    const Step decoded = std::get<msg::Steps>(wire::decode<Message>(bytes)).steps.at(0);
    CHECK(decoded.waits.at(0).step == StepId{4});
    CHECK(decoded.urgent);
    CHECK(std::get<arg::Local>(std::get<op::Run>(decoded.operation).call.arguments.at(1)).size == 128);

    for (size_t size = 0; size < bytes.size(); ++size)
        CHECK_THROWS_AS(wire::decode<Message>(ByteView(bytes).first(size)), Error);
    bytes.emplace_back();
    CHECK_THROWS_AS(wire::decode<Message>(bytes), Error);
}

TEST_CASE("a frame above the limit is refused from its header") {
    FrameBuffer buffer;
    buffer.append(Bytes(64, std::byte{0xFF}));
    CHECK_THROWS_AS(buffer.next(), ProtocolError);
}

TEST_CASE("frames of any size pass through a ring whole and in order") {
    Dice dice(GENERATE(range(1, 6)));
    std::vector<Bytes> sent, received;
    Bytes stream;
    for (int count = 0; count < 40; ++count) {
        Bytes& body = sent.emplace_back(dice.one_in(8) ? dice.below(2 * Ring::capacity) : 0);
        for (const std::byte byte : dice.bytes(dice.between(1, 300))) body.push_back(byte);
        append_frame(stream, {}, body);
    }

    const auto ring = std::make_unique<Ring>();
    Ring::Position position;
    FrameBuffer buffer;
    for (ByteView left = stream; received.size() < sent.size();) {
        left = left.subspan(ring->write(left.first(std::min(left.size(), dice.below(Ring::capacity))), position));
        if (dice.one_in(2)) ring->read(buffer);
        while (const std::optional<Frame> frame = buffer.next())
            received.emplace_back(frame->body.begin(), frame->body.end());
    }
    CHECK((received == sent));
}

}  // namespace flotilla::test
