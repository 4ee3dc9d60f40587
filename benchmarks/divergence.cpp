// A deep model for the example engine. Each layer has its own width, so a size and a shader name one dispatch.
TEST_F(NetworkTest, deep) {
  constexpr int kRows = 8, kLayers = 8, kFirstWidth = 16;
  std::list<Buffer> values;
  std::list<TextureTensor> tensors;
  const auto keep = [&](Buffer&& value) -> const Buffer& { return values.emplace_back(std::move(value)); };
  const Buffer* x = &upload(random(kRows * (kFirstWidth - 1)));
  for (int width = kFirstWidth; width < kFirstWidth + kLayers; ++width) {
    const Buffer &weights = upload(random(width * (width - 1))), &bias = upload(random(width));
    const Buffer& sums = keep(ops::linear(commands, *x, width - 1, weights, bias, false));
    x = &keep(ops::relu(commands, sums));
    x = &keep(ops::add(commands, *x, sums));
    x = &keep(ops::softmax(commands, *x, width));
    ops::texture_write(commands, *x, tensors.emplace_back(device, Dims{1, kRows, width}));
    x = &keep(ops::texture_read(commands, tensors.back()));
  }
  commands.run();
}
