// What the generated code calls of ExecuTorch's Android package, which is no plain .jar. It only serves to compile.
package org.pytorch.executorch

import java.nio.*

abstract class Module : java.io.Closeable {
    abstract fun loadMethod(methodName: String)
    abstract fun execute(methodName: String, vararg inputs: EValue): Array<EValue>

    companion object {
        const val LOAD_MODE_MMAP = 1
        fun load(modelPath: String?, loadMode: Int): Module = error("$modelPath $loadMode")
    }
}

abstract class EValue {
    abstract fun toTensor(): Tensor

    companion object {
        fun from(tensorValue: Tensor): EValue = error(tensorValue)
    }
}

abstract class Tensor {
    abstract fun numel(): Long
    abstract val dataAsByteArray: ByteArray
    abstract val dataAsUnsignedByteArray: ByteArray
    abstract val dataAsShortArray: ShortArray
    abstract val dataAsIntArray: IntArray
    abstract val dataAsLongArray: LongArray
    abstract val dataAsFloatArray: FloatArray
    abstract val dataAsDoubleArray: DoubleArray

    companion object {
        fun fromBlobUnsigned(data: ByteBuffer, shape: LongArray): Tensor = error(data to shape)
        fun fromBlob(data: ByteBuffer, shape: LongArray): Tensor = error(data to shape)
        fun fromBlob(data: ShortBuffer, shape: LongArray): Tensor = error(data to shape)
        fun fromBlob(data: IntBuffer, shape: LongArray): Tensor = error(data to shape)
        fun fromBlob(data: LongBuffer, shape: LongArray): Tensor = error(data to shape)
        fun fromBlob(data: FloatBuffer, shape: LongArray): Tensor = error(data to shape)
        fun fromBlob(data: DoubleBuffer, shape: LongArray): Tensor = error(data to shape)
    }
}
