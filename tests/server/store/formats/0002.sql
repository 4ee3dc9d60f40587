BEGIN TRANSACTION;
CREATE TABLE alembic_version (version_num VARCHAR(32) NOT NULL PRIMARY KEY);
INSERT INTO "alembic_version" VALUES('0002');
CREATE TABLE batches (
	id INTEGER NOT NULL, 
	run_id INTEGER NOT NULL, 
	queue_id INTEGER NOT NULL, 
	lease_id INTEGER, 
	breadth INTEGER NOT NULL, 
	rank DOUBLE NOT NULL, 
	tests TEXT, 
	repeat INTEGER NOT NULL, 
	executed INTEGER NOT NULL, 
	losses INTEGER NOT NULL, 
	CONSTRAINT pk_batches PRIMARY KEY (id), 
	CONSTRAINT fk_batches_queue_id FOREIGN KEY(queue_id) REFERENCES queues (id) ON DELETE CASCADE
);
INSERT INTO "batches" VALUES(1,2,4,3,1,-0.2502,'["waiting"]',1,0,0);
CREATE TABLE builds (
	id INTEGER NOT NULL, 
	run_id INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	work TEXT NOT NULL, 
	state VARCHAR(32) NOT NULL, 
	message TEXT NOT NULL, 
	log_range TEXT, 
	"key" TEXT, 
	bundle TEXT, 
	declined TEXT NOT NULL, 
	losses INTEGER NOT NULL, 
	queued_at DOUBLE NOT NULL, 
	CONSTRAINT pk_builds PRIMARY KEY (id), 
	CONSTRAINT fk_builds_run_id FOREIGN KEY(run_id) REFERENCES runs (id) ON DELETE CASCADE
);
INSERT INTO "builds" VALUES(1,1,'copy','{"kind":"build","slot":"job/copy","trust":"trusted","source":"813145c6d7baa060c592a48fb7c2eab292a198c9375f17d5de9f98a32688efeb","source_name":"my project","build":{"platform":"linux-x86_64","shaders":null,"cmake":[],"command":["cp","job.yaml","copy"],"env":{},"tools":{},"outputs":["copy"],"required":false,"timeout":7200.0},"wants":{"paths":[],"ctest":[],"library_path":["."],"stand_in":false}}','built','""','[12,19]','bf4e1f9a734c09f29e316dd9b6de27c9a122d01a4ab24259f898e5d57247b72d','3beff20f4bc2450ecda22a0795819658dccb4151ad88b0ccfc57c11eb4827ff7','{}',0,1.79858229614044713975e+09);
CREATE TABLE clocks (
	id INTEGER NOT NULL, 
	schedule TEXT NOT NULL, 
	reached DOUBLE NOT NULL, 
	CONSTRAINT pk_clocks PRIMARY KEY (id), 
	CONSTRAINT uq_clocks_schedule UNIQUE (schedule)
);
CREATE TABLE devices (
	id INTEGER NOT NULL, 
	scope TEXT NOT NULL, 
	name TEXT NOT NULL, 
	worker_id INTEGER NOT NULL, 
	kind_id INTEGER, 
	state VARCHAR(32) NOT NULL, 
	health TEXT NOT NULL, 
	drained TEXT, 
	slots TEXT NOT NULL, 
	CONSTRAINT pk_devices PRIMARY KEY (id), 
	CONSTRAINT uq_devices_scope_name UNIQUE (scope, name), 
	CONSTRAINT fk_devices_worker_id FOREIGN KEY(worker_id) REFERENCES workers (id) ON DELETE CASCADE, 
	CONSTRAINT fk_devices_kind_id FOREIGN KEY(kind_id) REFERENCES kinds (id)
);
INSERT INTO "devices" VALUES(1,'','agent/swiftshader-1',2,1,'ready','{"state":"ready","reason":"","battery_percent":null,"temperature_c":null,"storage_free_bytes":81566429184}',NULL,'["job"]');
CREATE TABLE errands (
	id INTEGER NOT NULL, 
	kind TEXT NOT NULL, 
	subject TEXT NOT NULL, 
	after_id INTEGER, 
	wanted INTEGER NOT NULL, 
	done INTEGER NOT NULL, 
	failures INTEGER NOT NULL, 
	due_at DOUBLE NOT NULL, 
	CONSTRAINT pk_errands PRIMARY KEY (id), 
	CONSTRAINT uq_errands_kind_subject UNIQUE (kind, subject), 
	CONSTRAINT fk_errands_after_id FOREIGN KEY(after_id) REFERENCES runs (id) ON DELETE CASCADE
);
CREATE TABLE heads (
	id INTEGER NOT NULL, 
	pr INTEGER NOT NULL, 
	"commit" TEXT NOT NULL, 
	updated_at DOUBLE NOT NULL, 
	is_open BOOLEAN NOT NULL, 
	hold TEXT, 
	run_id INTEGER, 
	CONSTRAINT pk_heads PRIMARY KEY (id), 
	CONSTRAINT fk_heads_run_id FOREIGN KEY(run_id) REFERENCES runs (id) ON DELETE CASCADE
);
CREATE TABLE kinds (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	digest TEXT NOT NULL, 
	facts TEXT NOT NULL, 
	CONSTRAINT uq_kinds_digest UNIQUE (digest)
);
INSERT INTO "kinds" VALUES(1,'471e8c82eccfe050cc3565032d218dd02f5275757c1e4e174a2d5835f3ed7779','{"platform":"linux-x86_64","abis":["x86_64"],"linux_loader":true,"model":"","soc":"Intel(R) Xeon(R) Processor @ 2.00GHz","api":null,"os_build":"Linux 7.3.0-fc-v793","memory_bytes":25769803776,"labels":[],"allows_pytest":false,"profile":{"gpu":"SwiftShader Device (Subzero)","driver":"swiftshader","driver_version":"5.0.0","vulkan":"1.3.0","software":true,"extensions":["VK_EXT_4444_formats","VK_EXT_blend_operation_advanced","VK_EXT_custom_border_color","VK_EXT_depth_clip_control","VK_EXT_depth_clip_enable","VK_EXT_depth_range_unrestricted","VK_EXT_descriptor_indexing","VK_EXT_extended_dynamic_state","VK_EXT_extended_dynamic_state2","VK_EXT_external_memory_host","VK_EXT_graphics_pipeline_library","VK_EXT_host_image_copy","VK_EXT_host_query_reset","VK_EXT_image_robustness","VK_EXT_index_type_uint8","VK_EXT_inline_uniform_block","VK_EXT_line_rasterization","VK_EXT_load_store_op_none","VK_EXT_pipeline_creation_cache_control","VK_EXT_pipeline_creation_feedback","VK_EXT_pipeline_robustness","VK_EXT_primitive_topology_list_restart","VK_EXT_private_data","VK_EXT_provoking_vertex","VK_EXT_queue_family_foreign","VK_EXT_rasterization_order_attachment_access","VK_EXT_scalar_block_layout","VK_EXT_separate_stencil_usage","VK_EXT_shader_demote_to_helper_invocation","VK_EXT_shader_stencil_export","VK_EXT_subgroup_size_control","VK_EXT_swapchain_maintenance1","VK_EXT_tooling_info","VK_EXT_vertex_input_dynamic_state","VK_GOOGLE_decorate_string","VK_GOOGLE_hlsl_functionality1","VK_GOOGLE_user_type","VK_KHR_bind_memory2","VK_KHR_copy_commands2","VK_KHR_create_renderpass2","VK_KHR_dedicated_allocation","VK_KHR_depth_stencil_resolve","VK_KHR_descriptor_update_template","VK_KHR_device_group","VK_KHR_driver_properties","VK_KHR_dynamic_rendering","VK_KHR_dynamic_rendering_local_read","VK_KHR_external_fence","VK_KHR_external_memory","VK_KHR_external_memory_fd","VK_KHR_external_semaphore","VK_KHR_external_semaphore_fd","VK_KHR_format_feature_flags2","VK_KHR_get_memory_requirements2","VK_KHR_global_priority","VK_KHR_image_format_list","VK_KHR_imageless_framebuffer","VK_KHR_index_type_uint8","VK_KHR_internally_synchronized_queues","VK_KHR_maintenance1","VK_KHR_maintenance2","VK_KHR_maintenance3","VK_KHR_maintenance4","VK_KHR_multiview","VK_KHR_pipeline_library","VK_KHR_relaxed_block_layout","VK_KHR_sampler_mirror_clamp_to_edge","VK_KHR_sampler_ycbcr_conversion","VK_KHR_separate_depth_stencil_layouts","VK_KHR_shader_float_controls","VK_KHR_shader_integer_dot_product","VK_KHR_shader_non_semantic_info","VK_KHR_shader_subgroup_extended_types","VK_KHR_shader_terminate_invocation","VK_KHR_spirv_1_4","VK_KHR_storage_buffer_storage_class","VK_KHR_swapchain","VK_KHR_swapchain_maintenance1","VK_KHR_swapchain_mutable_format","VK_KHR_synchronization2","VK_KHR_timeline_semaphore","VK_KHR_unified_image_layouts","VK_KHR_uniform_buffer_standard_layout","VK_KHR_vulkan_memory_model","VK_KHR_zero_initialize_workgroup_memory"],"features_on":["VK_SUBGROUP_FEATURE_ARITHMETIC_BIT","VK_SUBGROUP_FEATURE_BALLOT_BIT","VK_SUBGROUP_FEATURE_BASIC_BIT","VK_SUBGROUP_FEATURE_QUAD_BIT","VK_SUBGROUP_FEATURE_SHUFFLE_BIT","VK_SUBGROUP_FEATURE_SHUFFLE_RELATIVE_BIT","VK_SUBGROUP_FEATURE_VOTE_BIT","bresenhamLines","bufferDeviceAddress","computeFullSubgroups","customBorderColorWithoutFormat","customBorderColors","depthBiasClamp","depthBounds","depthClamp","depthClipControl","depthClipEnable","descriptorBindingInlineUniformBlockUpdateAfterBind","descriptorBindingPartiallyBound","descriptorBindingSampledImageUpdateAfterBind","descriptorBindingStorageBufferUpdateAfterBind","descriptorBindingStorageImageUpdateAfterBind","descriptorBindingStorageTexelBufferUpdateAfterBind","descriptorBindingUniformTexelBufferUpdateAfterBind","descriptorBindingUpdateUnusedWhilePending","descriptorBindingVariableDescriptorCount","descriptorIndexing","drawIndirectFirstInstance","dynamicRendering","extendedDynamicState","extendedDynamicState2","fillModeNonSolid","formatA4B4G4R4","formatA4R4G4B4","fragmentStoresAndAtomics","fullDrawIndexUint32","globalPriorityQuery","graphicsPipelineLibrary","hostQueryReset","imageCubeArray","imagelessFramebuffer","independentBlend","indexTypeUint8","inlineUniformBlock","largePoints","maintenance4","multiDrawIndirect","multiview","occlusionQueryPrecise","pipelineCreationCacheControl","pipelineRobustness","primitiveTopologyListRestart","privateData","provokingVertexLast","rasterizationOrderColorAttachmentAccess","rasterizationOrderDepthAttachmentAccess","rasterizationOrderStencilAttachmentAccess","rectangularLines","robustBufferAccess","robustImageAccess","runtimeDescriptorArray","sampleRateShading","samplerAnisotropy","samplerMirrorClampToEdge","samplerYcbcrConversion","scalarBlockLayout","separateDepthStencilLayouts","shaderClipDistance","shaderCullDistance","shaderDemoteToHelperInvocation","shaderIntegerDotProduct","shaderSampledImageArrayDynamicIndexing","shaderSampledImageArrayNonUniformIndexing","shaderSignedZeroInfNanPreserveFloat16","shaderSignedZeroInfNanPreserveFloat32","shaderSignedZeroInfNanPreserveFloat64","shaderStorageBufferArrayDynamicIndexing","shaderStorageBufferArrayNonUniformIndexing","shaderStorageImageArrayDynamicIndexing","shaderStorageImageArrayNonUniformIndexing","shaderStorageImageExtendedFormats","shaderStorageImageMultisample","shaderStorageImageWriteWithoutFormat","shaderStorageTexelBufferArrayDynamicIndexing","shaderStorageTexelBufferArrayNonUniformIndexing","shaderSubgroupExtendedTypes","shaderTerminateInvocation","shaderUniformBufferArrayDynamicIndexing","shaderUniformBufferArrayNonUniformIndexing","shaderUniformTexelBufferArrayDynamicIndexing","shaderUniformTexelBufferArrayNonUniformIndexing","shaderZeroInitializeWorkgroupMemory","subgroupBroadcastDynamicId","subgroupSizeControl","swapchainMaintenance1","synchronization2","textureCompressionASTC_LDR","textureCompressionBC","textureCompressionETC2","timelineSemaphore","uniformBufferStandardLayout","variableMultisampleRate","vertexInputDynamicState","vertexPipelineStoresAndAtomics","vulkanMemoryModel","vulkanMemoryModelAvailabilityVisibilityChains","vulkanMemoryModelDeviceScope"],"features_off":["VK_SUBGROUP_FEATURE_CLUSTERED_BIT","VK_SUBGROUP_FEATURE_PARTITIONED_BIT_NV","advancedBlendCoherentOperations","alphaToOne","bufferDeviceAddressCaptureReplay","bufferDeviceAddressMultiDevice","descriptorBindingUniformBufferUpdateAfterBind","drawIndirectCount","dualSrcBlend","extendedDynamicState2LogicOp","extendedDynamicState2PatchControlPoints","geometryShader","inheritedQueries","logicOp","multiViewport","multiviewGeometryShader","multiviewTessellationShader","pipelineStatisticsQuery","primitiveTopologyPatchListRestart","protectedMemory","samplerFilterMinmax","shaderBufferInt64Atomics","shaderDenormFlushToZeroFloat16","shaderDenormFlushToZeroFloat32","shaderDenormFlushToZeroFloat64","shaderDenormPreserveFloat16","shaderDenormPreserveFloat32","shaderDenormPreserveFloat64","shaderDrawParameters","shaderFloat16","shaderFloat64","shaderImageGatherExtended","shaderInputAttachmentArrayDynamicIndexing","shaderInputAttachmentArrayNonUniformIndexing","shaderInt16","shaderInt64","shaderInt8","shaderOutputLayer","shaderOutputViewportIndex","shaderResourceMinLod","shaderResourceResidency","shaderRoundingModeRTEFloat16","shaderRoundingModeRTEFloat32","shaderRoundingModeRTEFloat64","shaderRoundingModeRTZFloat16","shaderRoundingModeRTZFloat32","shaderRoundingModeRTZFloat64","shaderSharedInt64Atomics","shaderStorageImageReadWithoutFormat","shaderTessellationAndGeometryPointSize","smoothLines","sparseBinding","sparseResidency16Samples","sparseResidency2Samples","sparseResidency4Samples","sparseResidency8Samples","sparseResidencyAliased","sparseResidencyBuffer","sparseResidencyImage2D","sparseResidencyImage3D","stippledBresenhamLines","stippledRectangularLines","stippledSmoothLines","storageBuffer16BitAccess","storageBuffer8BitAccess","storageInputOutput16","storagePushConstant16","storagePushConstant8","tessellationShader","textureCompressionASTC_HDR","transformFeedbackPreservesProvokingVertex","uniformAndStorageBuffer16BitAccess","uniformAndStorageBuffer8BitAccess","variablePointers","variablePointersStorageBuffer","wideLines"],"max_workgroup_size":[256,256,64],"max_workgroup_invocations":256}}');
CREATE TABLE leases (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	run_id INTEGER NOT NULL, 
	worker_id INTEGER NOT NULL, 
	device_id INTEGER, 
	build_id INTEGER, 
	priority INTEGER NOT NULL, 
	holder TEXT, 
	received INTEGER NOT NULL, 
	yielding BOOLEAN NOT NULL, 
	published_at DOUBLE NOT NULL, 
	seen_at DOUBLE NOT NULL, 
	activity TEXT, 
	label TEXT, 
	since DOUBLE, 
	CONSTRAINT fk_leases_run_id FOREIGN KEY(run_id) REFERENCES runs (id) ON DELETE CASCADE, 
	CONSTRAINT fk_leases_worker_id FOREIGN KEY(worker_id) REFERENCES workers (id) ON DELETE CASCADE, 
	CONSTRAINT uq_leases_device_id UNIQUE (device_id), 
	CONSTRAINT fk_leases_device_id FOREIGN KEY(device_id) REFERENCES devices (id) ON DELETE CASCADE, 
	CONSTRAINT uq_leases_build_id UNIQUE (build_id), 
	CONSTRAINT fk_leases_build_id FOREIGN KEY(build_id) REFERENCES builds (id) ON DELETE CASCADE
);
INSERT INTO "leases" VALUES(3,2,2,1,NULL,50,'9b0e3b82d0b81a65',3,0,1.79858229836029362676e+09,1.79858229865770411493e+09,'test','waiting',1.79858229843726801877e+09);
CREATE TABLE pulses (
	id INTEGER NOT NULL, 
	scope TEXT NOT NULL, 
	at DOUBLE NOT NULL, 
	CONSTRAINT pk_pulses PRIMARY KEY (id), 
	CONSTRAINT uq_pulses_scope UNIQUE (scope)
);
INSERT INTO "pulses" VALUES(1,'',1.79858229993433499337e+09);
CREATE TABLE queues (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	run_id INTEGER NOT NULL, 
	group_id INTEGER NOT NULL, 
	requirement TEXT NOT NULL, 
	breadth INTEGER NOT NULL, 
	held BOOLEAN NOT NULL, 
	starved_at DOUBLE, 
	CONSTRAINT fk_queues_run_id FOREIGN KEY(run_id) REFERENCES runs (id) ON DELETE CASCADE, 
	CONSTRAINT fk_queues_group_id FOREIGN KEY(group_id) REFERENCES suite_groups (id) ON DELETE CASCADE
);
INSERT INTO "queues" VALUES(4,2,4,'{"shaders":{},"features":[],"skips":[]}',1,0,NULL);
CREATE TABLE results (
	id INTEGER NOT NULL, 
	run_id INTEGER NOT NULL, 
	group_id INTEGER NOT NULL, 
	test TEXT NOT NULL, 
	case_of TEXT, 
	device TEXT NOT NULL, 
	kind_id INTEGER NOT NULL, 
	outcome VARCHAR(32) NOT NULL, 
	verdict VARCHAR(32), 
	signature TEXT, 
	duration_s DOUBLE NOT NULL, 
	judgement TEXT NOT NULL, 
	CONSTRAINT pk_results PRIMARY KEY (id), 
	CONSTRAINT uq_results_group_id_test UNIQUE (group_id, test)
);
INSERT INTO "results" VALUES(1,1,1,'failing',NULL,'agent/swiftshader-1',1,'failed','new','3a3ebf6e6b68557f',3.07350610000867163762e-02,'{"outcome":"failed","verdict":"new","message":"Exit status 1.\nwrong","note":"Failed 2 of 2 times.","signature":"3a3ebf6e6b68557f","failure_rate":1.0,"duration_s":0.030735061000086716,"gpu_use":{"seen":"nothing","only_loaded":[]},"attempts":[{"outcome":"failed","message":"Exit status 1.\nwrong","duration_s":0.030735061000086716,"folder":"/data/local/tmp/testrack/cache/job-5e8c9902207a/files","command":"sh -c ''echo wrong; exit 1''","gpu_use":{"seen":"nothing","only_loaded":[]},"device":"agent/swiftshader-1","log_range":[0,6]},{"outcome":"failed","role":"alone","message":"Exit status 1.\nwrong","duration_s":0.041109290000349574,"folder":"/data/local/tmp/testrack/cache/job-5e8c9902207a/files","command":"sh -c ''echo wrong; exit 1''","gpu_use":{"seen":"nothing","only_loaded":[]},"device":"agent/swiftshader-1","log_range":[6,6]}]}');
INSERT INTO "results" VALUES(2,1,2,'slow',NULL,'agent/swiftshader-1',1,'timeout','new','6aedeace1673ed3c',1.01061137899978348286e+00,'{"outcome":"timeout","verdict":"new","message":"Timed out after 1 s.","signature":"6aedeace1673ed3c","failure_rate":1.0,"duration_s":1.0106113789997835,"gpu_use":{"seen":"nothing","only_loaded":[]},"attempts":[{"outcome":"timeout","message":"Timed out after 1 s.","duration_s":1.0106113789997835,"folder":"/data/local/tmp/testrack/cache/job-5e8c9902207a/files","command":"sleep 600","gpu_use":{"seen":"nothing","only_loaded":[]},"device":"agent/swiftshader-1"}]}');
INSERT INTO "results" VALUES(3,1,3,'passing',NULL,'agent/swiftshader-1',1,'passed',NULL,NULL,0.0201897359997929,'{"outcome":"passed","duration_s":0.0201897359997929,"metrics":{"time":3.0},"gpu_use":{"seen":"nothing","only_loaded":[]},"attempts":[{"outcome":"passed","duration_s":0.0201897359997929,"metrics":{"time":3.0},"files":{"dump":"723150ff497c24b65181d578cf992e18f3a942f1711217af91b51f913036b6ca"},"folder":"/data/local/tmp/testrack/cache/job-copy-744cf52e5459/files","command":"sh -c ''echo took 3 ms | tee dump''","gpu_use":{"seen":"nothing","only_loaded":[]},"device":"agent/swiftshader-1","log_range":[31,10]}]}');
CREATE TABLE runs (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	scope TEXT NOT NULL, 
	"key" TEXT, 
	parent_id INTEGER, 
	kind VARCHAR(32) DEFAULT 'job' NOT NULL, 
	purpose TEXT, 
	stage TEXT, 
	rerun_of INTEGER, 
	submission TEXT NOT NULL, 
	job TEXT NOT NULL, 
	branch TEXT, 
	pr INTEGER, 
	schedule TEXT, 
	priority INTEGER NOT NULL, 
	status VARCHAR(32) NOT NULL, 
	waiting TEXT, 
	snapshot TEXT, 
	"commit" TEXT, 
	is_dirty BOOLEAN DEFAULT 0 NOT NULL, 
	is_experiment BOOLEAN DEFAULT 0 NOT NULL, 
	is_whole BOOLEAN DEFAULT 0 NOT NULL, 
	history TEXT NOT NULL, 
	unplanned TEXT NOT NULL, 
	problems TEXT NOT NULL, 
	sections TEXT NOT NULL, 
	changes TEXT, 
	answer TEXT, 
	coverage TEXT, 
	unused_shaders TEXT DEFAULT '[]' NOT NULL, 
	created_at DOUBLE NOT NULL, 
	started_at DOUBLE, 
	served_at DOUBLE NOT NULL, 
	due_at DOUBLE NOT NULL, 
	starved_at DOUBLE, 
	unclaimed_at DOUBLE, 
	finished_at DOUBLE, 
	CONSTRAINT uq_runs_key UNIQUE ("key"), 
	CONSTRAINT fk_runs_parent_id FOREIGN KEY(parent_id) REFERENCES runs (id) ON DELETE CASCADE
);
INSERT INTO "runs" VALUES(1,'','api/a7937b64b8caa58f03721bb6bacf5c78cb235febe0e70b1b84cd99541461a08e',NULL,'job',NULL,NULL,NULL,'{"job":{"name":"job","source":".","inputs":{},"builds":{"copy":{"platform":"linux-x86_64","shaders":null,"cmake":[],"command":["cp","job.yaml","copy"],"env":{},"tools":{},"outputs":["copy"],"required":false,"timeout":7200.0}},"suites":{"passing":{"build":["copy"],"args":[],"env":{},"filter":"*","files":[],"shaders":[],"needs_shaders":{},"devices":{"name":[],"platform":[],"driver":[],"gpu":[],"hardware":null,"api":null,"vulkan":null,"memory":null,"features":[],"labels":[]},"timeout":300.0,"retries":1,"repeat":1,"require":[],"min_tests":1,"trace":null,"uses_gpu":[],"validation":false,"each":null,"output":{"source":"stdout","require":[],"forbid":[]},"metrics":{"time":{"pattern":"took ([0-9]+) ms","json_key":null,"prefix":"","better":"lower"}},"pull":["dump"],"identical":false,"command":["sh","-c","echo took 3 ms | tee dump"],"skip_status":null,"cases":null,"compare":[],"matrix":{}},"failing":{"build":[],"args":[],"env":{},"filter":"*","files":[],"shaders":[],"needs_shaders":{},"devices":{"name":[],"platform":[],"driver":[],"gpu":[],"hardware":null,"api":null,"vulkan":null,"memory":null,"features":[],"labels":[]},"timeout":300.0,"retries":1,"repeat":1,"require":[],"min_tests":1,"trace":null,"uses_gpu":[],"validation":false,"each":null,"output":{"source":"stdout","require":[],"forbid":[]},"metrics":{},"pull":[],"identical":false,"command":["sh","-c","echo wrong; exit 1"],"skip_status":null,"cases":null,"compare":[],"matrix":{}},"slow":{"build":[],"args":[],"env":{},"filter":"*","files":[],"shaders":[],"needs_shaders":{},"devices":{"name":[],"platform":[],"driver":[],"gpu":[],"hardware":null,"api":null,"vulkan":null,"memory":null,"features":[],"labels":[]},"timeout":1.0,"retries":0,"repeat":1,"require":[],"min_tests":1,"trace":null,"uses_gpu":[],"validation":false,"each":null,"output":{"source":"stdout","require":[],"forbid":[]},"metrics":{},"pull":[],"identical":false,"command":["sleep","600"],"skip_status":null,"cases":null,"compare":[],"matrix":{}}},"expectations":[],"speed":{"pairs":null,"fail_above":null},"priority":50,"queue_timeout":3600.0},"source":{"kind":"snapshot","bundle":"813145c6d7baa060c592a48fb7c2eab292a198c9375f17d5de9f98a32688efeb","commit":null,"parents":[],"subject":"","committed_at":null,"branch":null,"dirty":false},"source_name":"my project","picks":[],"device":null,"inquiry":null,"inputs":null,"borrowed":null,"key":"api/a7937b64b8caa58f03721bb6bacf5c78cb235febe0e70b1b84cd99541461a08e","branch":null,"pr":null,"schedule":null,"expected_devices":[],"command":["testrack","run","job.yaml","--server","http://127.0.0.1:36501"],"invocation":{"verb":"run","choice":[],"options":[],"out":"/somewhere/desk/results","folder":"/somewhere/desk/my project"},"experiment":false,"fail_fast":false,"verbose":false,"list_only":false}','job',NULL,NULL,NULL,50,'failed',NULL,'{"kind":"snapshot","bundle":"813145c6d7baa060c592a48fb7c2eab292a198c9375f17d5de9f98a32688efeb","commit":null,"parents":[],"subject":"","committed_at":null,"branch":null,"dirty":false}',NULL,0,0,1,'[]','[]','[]','[]',NULL,NULL,NULL,'[]',1.79858229608729529381e+09,1.798582296262018919e+09,1.79858229809660315513e+09,1.79858229912261056897e+09,NULL,NULL,1.79858229812261056906e+09);
INSERT INTO "runs" VALUES(2,'',NULL,NULL,'pull_request',NULL,NULL,NULL,'{"job":{"name":"job","source":".","inputs":{},"builds":{},"suites":{"waiting":{"build":[],"args":[],"env":{},"filter":"*","files":[],"shaders":[],"needs_shaders":{},"devices":{"name":[],"platform":[],"driver":[],"gpu":[],"hardware":null,"api":null,"vulkan":null,"memory":null,"features":[],"labels":[]},"timeout":300.0,"retries":1,"repeat":1,"require":[],"min_tests":1,"trace":null,"uses_gpu":[],"validation":false,"each":null,"output":{"source":"stdout","require":[],"forbid":[]},"metrics":{},"pull":[],"identical":false,"command":["sleep","600"],"skip_status":null,"cases":null,"compare":[],"matrix":{}}},"expectations":[],"speed":{"pairs":null,"fail_above":null},"priority":50,"queue_timeout":3600.0},"source":{"kind":"snapshot","bundle":"430389e18290be500417910039ccf3a979c770aec5dddd90be7c7ace68d4852d","commit":null,"parents":[],"subject":"","committed_at":null,"branch":null,"dirty":false},"source_name":null,"picks":[],"device":null,"inquiry":null,"inputs":null,"borrowed":null,"key":null,"branch":"main","pr":7,"schedule":null,"expected_devices":[],"command":[],"invocation":{"verb":"run","choice":[],"options":[],"out":"testrack-results","folder":null},"experiment":false,"fail_fast":false,"verbose":false,"list_only":false}','job','main',7,NULL,50,'running',NULL,'{"kind":"snapshot","bundle":"430389e18290be500417910039ccf3a979c770aec5dddd90be7c7ace68d4852d","commit":null,"parents":[],"subject":"","committed_at":null,"branch":null,"dirty":false}',NULL,0,0,0,'[]','[]','[]','[]',NULL,NULL,NULL,'[]',1.79858229831827640533e+09,1.79858229839015865319e+09,1.79858229831827640533e+09,1.79858230041538429263e+09,NULL,NULL,NULL);
CREATE TABLE spans (
	id INTEGER NOT NULL, 
	run_id INTEGER NOT NULL, 
	lane TEXT NOT NULL, 
	activity TEXT NOT NULL, 
	label TEXT NOT NULL, 
	started DOUBLE NOT NULL, 
	ended DOUBLE NOT NULL, 
	bytes_pushed INTEGER NOT NULL, 
	CONSTRAINT pk_spans PRIMARY KEY (id), 
	CONSTRAINT fk_spans_run_id FOREIGN KEY(run_id) REFERENCES runs (id) ON DELETE CASCADE
);
INSERT INTO "spans" VALUES(1,1,'agent/swiftshader-1','deploy','failing',1.79858229635112977029e+09,1.79858229639807200433e+09,0);
INSERT INTO "spans" VALUES(2,1,'agent/swiftshader-1','deploy','failing',1.79858229639826154707e+09,1.79858229645388793946e+09,0);
INSERT INTO "spans" VALUES(3,1,'agent/swiftshader-1','test','failing',1.79858229645512580872e+09,1.79858229669102764134e+09,0);
INSERT INTO "spans" VALUES(4,1,'builder','build','copy',1.79858229634050941466e+09,1.79858229681465911866e+09,0);
INSERT INTO "spans" VALUES(5,1,'agent/swiftshader-1','deploy','slow',1.79858229681565690038e+09,1.79858229684908699991e+09,0);
INSERT INTO "spans" VALUES(6,1,'agent/swiftshader-1','test','slow',1.79858229683274388312e+09,1.79858229785160255429e+09,0);
INSERT INTO "spans" VALUES(7,1,'agent/swiftshader-1','deploy','passing',1.79858229790460705755e+09,1.79858229798208880427e+09,569);
INSERT INTO "spans" VALUES(8,1,'agent/swiftshader-1','deploy','passing',1.79858229798364782333e+09,1.79858229801310682289e+09,0);
INSERT INTO "spans" VALUES(9,1,'agent/swiftshader-1','test','passing',1.79858229801326370243e+09,1.79858229809575796125e+09,0);
INSERT INTO "spans" VALUES(10,2,'agent/swiftshader-1','deploy','waiting',1.79858229840760564799e+09,1.79858229843709588055e+09,0);
CREATE TABLE suite_groups (
	id INTEGER NOT NULL, 
	run_id INTEGER NOT NULL, 
	suite TEXT NOT NULL, 
	name TEXT NOT NULL, 
	"plan" TEXT NOT NULL, 
	pin TEXT, 
	device TEXT NOT NULL, 
	kind_id INTEGER NOT NULL, 
	listed INTEGER, 
	excused INTEGER NOT NULL, 
	startup_s DOUBLE NOT NULL, 
	reruns_left INTEGER NOT NULL, 
	counts TEXT NOT NULL, 
	gpu_totals TEXT DEFAULT '{}' NOT NULL, 
	closed BOOLEAN NOT NULL, 
	CONSTRAINT pk_suite_groups PRIMARY KEY (id), 
	CONSTRAINT fk_suite_groups_run_id FOREIGN KEY(run_id) REFERENCES runs (id) ON DELETE CASCADE, 
	CONSTRAINT fk_suite_groups_kind_id FOREIGN KEY(kind_id) REFERENCES kinds (id)
);
INSERT INTO "suite_groups" VALUES(1,1,'failing','','{"fit":{"selector":{"name":[],"platform":[],"driver":[],"gpu":[],"hardware":null,"api":null,"vulkan":null,"memory":null,"features":[],"labels":[]},"platform":null,"architecture":null,"loader":null,"api":0,"vulkan":false,"pytest":false,"same":{},"alike":[],"named":null},"payload":{"slot":"job","bundle":"6c78b883e2ab8b33f301269c17db79b000601ae6ac9c51bf6706dc30bcfc5740","paths":[]},"is_small":true,"programs":[],"catalog":null,"binary_sha256":null,"tests":[],"unlisted":false,"movable":false,"is_reference":false,"kind_ids":[1],"precedent":null,"capture":null,"listing":[]}',NULL,'agent/swiftshader-1',1,1,0,0.0,24,'{"1":{"new":1}}','{"seen":{"1":{"nothing":1}}}',1);
INSERT INTO "suite_groups" VALUES(2,1,'slow','','{"fit":{"selector":{"name":[],"platform":[],"driver":[],"gpu":[],"hardware":null,"api":null,"vulkan":null,"memory":null,"features":[],"labels":[]},"platform":null,"architecture":null,"loader":null,"api":0,"vulkan":false,"pytest":false,"same":{},"alike":[],"named":null},"payload":{"slot":"job","bundle":"6c78b883e2ab8b33f301269c17db79b000601ae6ac9c51bf6706dc30bcfc5740","paths":[]},"is_small":true,"programs":[],"catalog":null,"binary_sha256":null,"tests":[],"unlisted":false,"movable":false,"is_reference":false,"kind_ids":[1],"precedent":null,"capture":null,"listing":[]}',NULL,'agent/swiftshader-1',1,1,0,0.0,25,'{"1":{"new":1}}','{"seen":{"1":{"nothing":1}}}',1);
INSERT INTO "suite_groups" VALUES(3,1,'passing','','{"fit":{"selector":{"name":[],"platform":[],"driver":[],"gpu":[],"hardware":null,"api":null,"vulkan":null,"memory":null,"features":[],"labels":[]},"platform":"linux-x86_64","architecture":null,"loader":null,"api":0,"vulkan":false,"pytest":false,"same":{},"alike":[],"named":null},"payload":{"slot":"job/copy","bundle":"3beff20f4bc2450ecda22a0795819658dccb4151ad88b0ccfc57c11eb4827ff7","paths":["copy"]},"is_small":true,"programs":[],"catalog":null,"binary_sha256":null,"tests":[],"unlisted":false,"movable":false,"is_reference":false,"kind_ids":[1],"precedent":null,"capture":null,"listing":[]}',NULL,'agent/swiftshader-1',1,1,0,0.0,25,'{"1":{"passed":1}}','{"seen":{"1":{"nothing":1}}}',1);
INSERT INTO "suite_groups" VALUES(4,2,'waiting','','{"fit":{"selector":{"name":[],"platform":[],"driver":[],"gpu":[],"hardware":null,"api":null,"vulkan":null,"memory":null,"features":[],"labels":[]},"platform":null,"architecture":null,"loader":null,"api":0,"vulkan":false,"pytest":false,"same":{},"alike":[],"named":null},"payload":{"slot":"job","bundle":"6c78b883e2ab8b33f301269c17db79b000601ae6ac9c51bf6706dc30bcfc5740","paths":[]},"is_small":true,"programs":[],"catalog":null,"binary_sha256":null,"tests":[],"unlisted":false,"movable":false,"is_reference":false,"kind_ids":[1],"precedent":null,"capture":null,"listing":[]}',NULL,'agent/swiftshader-1',1,1,0,0.0,25,'{}','{}',0);
CREATE TABLE tokens (
	id INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	sha256 TEXT NOT NULL, 
	role TEXT NOT NULL, 
	created_at DOUBLE NOT NULL, 
	CONSTRAINT pk_tokens PRIMARY KEY (id), 
	CONSTRAINT uq_tokens_name UNIQUE (name), 
	CONSTRAINT uq_tokens_sha256 UNIQUE (sha256)
);
INSERT INTO "tokens" VALUES(1,'read','f899a4240606b55bce68b06b82f1ac9de25c0b83bc55120b58878db65a2a2fa0','read',1.79858229088126921656e+09);
INSERT INTO "tokens" VALUES(2,'submit','569d5e94895da705b174bcb0963213b38e372249165da4127a3ca9174b39da25','submit',1.79858229088126921656e+09);
INSERT INTO "tokens" VALUES(3,'worker','e8e1c0ef269bbb565ffbf1cbe9fb58d420e9c84176b77bd4c6528e8dcac322a4','worker',1.79858229088126921656e+09);
INSERT INTO "tokens" VALUES(4,'admin','82b4b021070352baf6b4deda536c54f35f89d15dd56ecc5b4edad06e78ebd839','admin',1.79858229088126921656e+09);
CREATE TABLE workers (
	id INTEGER NOT NULL, 
	scope TEXT NOT NULL, 
	role TEXT NOT NULL, 
	name TEXT NOT NULL, 
	slots INTEGER NOT NULL, 
	online BOOLEAN NOT NULL, 
	seen_at DOUBLE NOT NULL, 
	protocol INTEGER DEFAULT '1' NOT NULL, 
	instance TEXT, 
	CONSTRAINT pk_workers PRIMARY KEY (id), 
	CONSTRAINT uq_workers_scope_role_name UNIQUE (scope, role, name)
);
INSERT INTO "workers" VALUES(1,'','builder','builder',1,1,1.79858229968624424937e+09,2,'e5baf1d2d4bc31a6');
INSERT INTO "workers" VALUES(2,'','agent','agent',512,1,1.79858229967450141901e+09,2,'a6d7e761b5c14287');
CREATE INDEX ix_runs_parent_id ON runs (parent_id);
CREATE INDEX ix_runs_open ON runs (scope) WHERE finished_at IS NULL;
CREATE INDEX ix_runs_schedule ON runs (schedule);
CREATE INDEX ix_runs_job ON runs (job);
CREATE INDEX ix_results_test_id ON results (test, id);
CREATE INDEX ix_results_causes ON results (run_id, verdict, signature, id) WHERE verdict IS NOT NULL;
CREATE INDEX ix_results_run_id_id ON results (run_id, id);
CREATE INDEX ix_results_failing ON results (run_id, id) WHERE verdict IS NOT NULL;
CREATE INDEX ix_builds_key ON builds ("key");
CREATE INDEX ix_builds_run_id ON builds (run_id);
CREATE INDEX ix_builds_state ON builds (state);
CREATE INDEX ix_suite_groups_run_id ON suite_groups (run_id);
CREATE INDEX ix_suite_groups_suite ON suite_groups (suite);
CREATE INDEX ix_spans_run_id ON spans (run_id);
CREATE INDEX ix_errands_after_id ON errands (after_id);
CREATE INDEX ix_errands_open ON errands (kind) WHERE done < wanted;
CREATE INDEX ix_heads_commit ON heads ("commit");
CREATE INDEX ix_heads_run_id ON heads (run_id);
CREATE INDEX ix_heads_pr ON heads (pr);
CREATE INDEX ix_devices_worker_id ON devices (worker_id);
CREATE INDEX ix_queues_run_id ON queues (run_id);
CREATE INDEX ix_queues_group_id ON queues (group_id);
CREATE INDEX ix_leases_run_id ON leases (run_id);
CREATE INDEX ix_leases_worker_id ON leases (worker_id);
CREATE INDEX ix_batches_lease_id ON batches (lease_id);
CREATE INDEX ix_batches_waiting ON batches (run_id, breadth, rank) WHERE lease_id IS NULL;
CREATE INDEX ix_batches_queue_id ON batches (queue_id);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('kinds',1);
INSERT INTO "sqlite_sequence" VALUES('runs',2);
INSERT INTO "sqlite_sequence" VALUES('queues',4);
INSERT INTO "sqlite_sequence" VALUES('leases',3);
COMMIT;
