# The built-in benchmarks: the reference models of MLPerf Tiny (MLCommons, Apache-2.0), and sweeps.
# A user's configuration is laid over this. Paths here are relative to the Snakefile.

benchmarks:
  kws:
    dataset: {builtin: kws01}
    models:
      mlperf:
        url: https://github.com/mlcommons/tiny/raw/bceb91c5ad2e2deb295547d81505721d3a87d578/benchmark/training/keyword_spotting/trained_models/kws_ref_model.tflite
        sha256: aeea436800704fce17b17292e4412630ad856e9d777c044c64ef748a880bd0ae
      bundled:
        path: resources/bundled/kws.tflite
        dataset: {builtin: kws_synthetic}

  # The bundled model behind the front end that it was trained with: see docs/audio.md.
  kws_from_sound:
    # MLPerf Tiny's firmware takes no front end, even where the other benchmarks use it.
    project_type: host_driven
    dataset: {builtin: kws_clips}
    models:
      bundled:
        path: resources/bundled/kws.tflite
        front_end: {kind: mfcc, bands: 40, low_hz: 20, high_hz: 4000, normalize: largest_sample}

  vww:
    dataset: {builtin: vww_samples}
    models:
      mlperf:
        url: https://github.com/mlcommons/tiny/raw/bceb91c5ad2e2deb295547d81505721d3a87d578/benchmark/training/visual_wake_words/trained_models/vww_96_int8.tflite
        sha256: 597a384c8c2c8a1276f04702f25013b7838f2f814f1ca7c174d295b73e3d6b7b

  ic:
    dataset: {builtin: ic_samples}
    models:
      mlperf:
        url: https://github.com/mlcommons/tiny/raw/bceb91c5ad2e2deb295547d81505721d3a87d578/benchmark/training/image_classification/trained_models/pretrainedResnet_quant.tflite
        sha256: 3c002613d1b2475eb51dd78dfb85a546c8ae658dee71cf6ade43b022fe205415

  ad:
    dataset: {builtin: ad_samples}
    models:
      mlperf:
        url: https://github.com/mlcommons/tiny/raw/bceb91c5ad2e2deb295547d81505721d3a87d578/benchmark/training/anomaly_detection/trained_models/ToyCar/baseline_tf23/model/model_ToyCar_quant_fullint_micro.tflite
        sha256: 861f3de4465a176099248090583ae5b6be00bc6f0c6bac16ce3bda004a7fa9c2
      mlperf_int8:
        url: https://github.com/mlcommons/tiny/raw/bceb91c5ad2e2deb295547d81505721d3a87d578/benchmark/training/anomaly_detection/trained_models/ad01_int8.tflite
        sha256: 87cf24194ef93d1d9b11a591d805526b98008e351655d29883c825c9c106ba24

  sww:
    models:
      mlperf:
        url: https://github.com/mlcommons/tiny/raw/904de6f8652d97a9e1ff73a050aab6b0335457f4/benchmark/training/streaming_wakeword/trained_models/str_ww_ref_model.tflite
        sha256: 3af8550895ba7d5c584277102b5075c52dcfa63ba9d2b2240f37c4e6abd5dd2b

  # Sweeps: see docs/sweeps.md.
  cortex_m_conv:
    grid:
      - operator: conv2d
        height: [4, 8, 16]
        channels: [3, 8, 16, 32]
        filters: [8, 32]
        kernel: [1, 3]
      - {operator: conv2d, height: 16, channels: [3, 8, 16], filters: 16, kernel: [3, 5], stride: [1, 2]}
      - operator: depthwise_conv2d
        height: [8, 16, 32]
        channels: [8, 16, 32, 64]
        kernel: [3, 5]
        stride: [1, 2]

  # The workloads of VTA's own benchmarks and tutorials: see docs/vta.md.
  vta:
    boards: [vta_sim, host]
    variants: [fast]
    runner: null
    baud_rate: null
    grid:
      - {<<: &conv {operator: conv2d, arithmetic: vta, virtual_threads: 2, bias: true},
         name: resnet-18.C2, height: 56, channels: 64, filters: 64, kernel: 3, padding: 1, stride: 1}
      - {<<: *conv, name: resnet-18.C3, height: 56, channels: 64, filters: 128, kernel: 3, padding: 1, stride: 2}
      - {<<: *conv, name: resnet-18.C4, height: 56, channels: 64, filters: 128, kernel: 1, padding: 0, stride: 2}
      - {<<: *conv, name: resnet-18.C5, height: 28, channels: 128, filters: 128, kernel: 3, padding: 1, stride: 1}
      - {<<: *conv, name: resnet-18.C6, height: 28, channels: 128, filters: 256, kernel: 3, padding: 1, stride: 2}
      - {<<: *conv, name: resnet-18.C7, height: 28, channels: 128, filters: 256, kernel: 1, padding: 0, stride: 2}
      - {<<: *conv, name: resnet-18.C8, height: 14, channels: 256, filters: 256, kernel: 3, padding: 1, stride: 1}
      - {<<: *conv, name: resnet-18.C9, height: 14, channels: 256, filters: 512, kernel: 3, padding: 1, stride: 2}
      - {<<: *conv, name: resnet-18.C10, height: 14, channels: 256, filters: 512, kernel: 1, padding: 0, stride: 2}
      - {<<: *conv, name: resnet-18.C11, height: 7, channels: 512, filters: 512, kernel: 3, padding: 1, stride: 1}
      - {<<: *conv, name: "resnet-cfg[0]", height: 224, channels: 16, filters: 64, kernel: 7, padding: 3, stride: 2}
      - {<<: *conv, name: "resnet-cfg[2]", height: 56, channels: 64, filters: 64, kernel: 1, padding: 0, stride: 1}
      - {<<: *conv, name: mobilenet.D1, height: 112, channels: 32, filters: 32, groups: 2, kernel: 3, padding: 1, stride: 1}
      - {<<: *conv, name: mobilenet.D2, height: 112, channels: 64, filters: 64, groups: 4, kernel: 3, padding: 1, stride: 2}
      - {<<: *conv, name: mobilenet.D3, height: 56, channels: 128, filters: 128, groups: 8, kernel: 3, padding: 1, stride: 1}
      - {<<: *conv, name: mobilenet.D4, height: 56, channels: 128, filters: 128, groups: 8, kernel: 3, padding: 1, stride: 2}
      - {<<: *conv, name: mobilenet.D5, height: 28, channels: 256, filters: 256, groups: 16, kernel: 3, padding: 1, stride: 1}
      - {<<: *conv, name: mobilenet.D6, height: 28, channels: 256, filters: 256, groups: 16, kernel: 3, padding: 1, stride: 2}
      - {<<: *conv, name: mobilenet.D7, height: 14, channels: 512, filters: 512, groups: 32, kernel: 3, padding: 1, stride: 1}
      - {<<: *conv, name: mobilenet.D8, height: 14, channels: 512, filters: 512, groups: 32, kernel: 3, padding: 1, stride: 2}
      - {<<: *conv, name: mobilenet.D9, height: 7, channels: 1024, filters: 1024, groups: 64, kernel: 3, padding: 1, stride: 1}
      - {<<: &transposed {operator: transpose_conv2d, arithmetic: vta, virtual_threads: 2, kernel: 4, padding: 1, stride: 2},
         name: DCGAN.CT1, height: 4, channels: 1024, filters: 512}
      - {<<: *transposed, name: DCGAN.CT2, height: 8, channels: 512, filters: 256}
      - {<<: *transposed, name: DCGAN.CT3, height: 16, channels: 256, filters: 128}
      - {<<: &dense {operator: dense, arithmetic: vta, virtual_threads: 2},
         name: dense.test, batch: 128, channels: 128, filters: 128}
      - {<<: *dense, name: dense.script, batch: 16, channels: 512, filters: 1008}
      - {<<: *dense, name: gemm, batch: 128, channels: 128, filters: 128,
         virtual_threads: 1, tile_batch: 128, tile_channels: 128, tile_filters: 128}
      - {<<: *dense, name: tutorial.matmul, channels: 256, filters: 256, shift: 0, clip: false,
         virtual_threads: 1, tile_channels: 16, tile_filters: 256}
      - {<<: *dense, name: tutorial.blocked_matmul, channels: 1024, filters: 1024,
         virtual_threads: 1, tile_channels: 256, tile_filters: 256}
      - &tutorial
        {<<: *conv, name: tutorial.convolution, height: 14, channels: 256, filters: 256, kernel: 3, padding: 1,
         bias: false, tile_height: 7, tile_width: 14, tile_channels: 16, tile_filters: 128}
      - {<<: *tutorial, name: tutorial.convolution.one_thread, virtual_threads: 1}
      - {name: max_pool, operator: max_pool2d, arithmetic: vta, virtual_threads: 2,
         height: 128, channels: 24, kernel: 3, padding: 1, stride: 2}

  # See docs/hexagon.md.
  hexagon_maxpool:
    boards: [hexagon_v66]
    variants: [baseline, fast]
    runner: null
    baud_rate: null
    operator: max_pool2d
    grid:
      # The 36 shapes of TVM's benchmark, in main memory.
      - height: [8, 32, 128]
        width: [8, 32, 128]
        channels: [32, 64]
        kernel: [1, 3]
        layout: [nhwc, nhwc_8h8w32c]
      # Sizes that are no multiple of the block.
      - {height: 125, width: 123, channels: [48, 61], kernel: 3, layout: [nhwc, nhwc_8h8w32c]}
      - {height: 30, width: 29, channels: 27, kernel: 3, layout: [nhwc, nhwc_8h8w32c]}
      - {height: 56, channels: 64, kernel: 2, stride: 2, layout: [nhwc, nhwc_8h8w32c]}
      - {height: 56, channels: 64, kernel: 3, dilation: 2, layout: [nhwc, nhwc_8h8w32c]}
      - {height: 56, channels: 64, kernel: 3, stride: [1, 2], padding: 1, layout: [nhwc, nhwc_8h8w32c]}
      # Where TVM's benchmark keeps its tensors. The rows say that it cannot be emulated.
      - {height: 16, channels: 32, kernel: 3, layout: nhwc_8h8w32c, memory_scope: global.vtcm}
