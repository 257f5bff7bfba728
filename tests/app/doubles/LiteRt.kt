// What the generated code calls of LiteRT's Android package, which is no plain .jar. It only serves to compile.
package com.google.ai.edge.litert

enum class Accelerator { NPU }

abstract class Environment : AutoCloseable {
    enum class Option { DispatchLibraryDir }

    companion object {
        fun create(options: Map<Option, String>): Environment = error(options)
    }
}

abstract class TensorBuffer : AutoCloseable {
    abstract fun writeInt8(data: ByteArray)
    abstract fun writeInt(data: IntArray)
    abstract fun writeLong(data: LongArray)
    abstract fun writeFloat(data: FloatArray)
    abstract fun readInt8(): ByteArray
    abstract fun readInt(): IntArray
    abstract fun readLong(): LongArray
    abstract fun readFloat(): FloatArray
}

abstract class CompiledModel : AutoCloseable {
    class Options(vararg val accelerators: Accelerator)

    abstract fun createInputBuffer(inputName: String): TensorBuffer
    abstract fun createOutputBuffer(outputName: String): TensorBuffer
    abstract fun run(inputs: Map<String, TensorBuffer>, outputs: Map<String, TensorBuffer>)

    companion object {
        fun create(filePath: String, options: Options, optionalEnv: Environment?): CompiledModel =
            error(listOf(filePath, options, optionalEnv))
    }
}
